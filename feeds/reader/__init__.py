"""Conversion of text tables to readings, stations and an import report."""
