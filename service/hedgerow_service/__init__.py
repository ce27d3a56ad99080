"""The Hedgerow service: its server, client and command line."""
