"""The actions of `faintsight deploy`."""
