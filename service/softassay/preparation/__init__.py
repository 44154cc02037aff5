"""Turning raw readings, results and additions into what a model takes, alike for files, the store and live sources.

- `names` matches a name to another spelling of it.
- `inputs` picks a model's inputs from the tags and converts their units.
- `ranges` says which readings are impossible.
- `totalisers` counts totalisers from inoculation. It uses `unwrapping` for resets and dropouts, and `jumps` for spikes.
- `detection` recognises totalisers in files.
- `replicates` combines the measurements of one sample, and `additions` works out what an addition does to the broth.
- `conditions` cleans a batch's conditions, and `condition_binding` puts them into a model's names and units.
- `stored_frames` applies `inputs` and `totalisers` to frames from the store.
- `assembly` builds a model's `Ledger` and `Batch` from plain records.

Nothing here reads a file or the database.
"""
