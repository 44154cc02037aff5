"""What every layer uses: errors, times, units, files and logs."""
