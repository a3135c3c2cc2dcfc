"""Every feature through every interface. See `__main__`."""
