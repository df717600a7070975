"""The JSON Schemas of declared tools."""
