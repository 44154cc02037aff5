"""The key figures of a batch: final titer, peak biomass, productivity and yield."""
