"""The rate at which a run converges: predicted from its modes, or fitted to what it recorded."""
