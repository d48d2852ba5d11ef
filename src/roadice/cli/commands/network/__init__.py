"""Commands that describe the network: its stations and roads."""
