"""The benchmark: Weir beside its peers, on one metered emulator."""
