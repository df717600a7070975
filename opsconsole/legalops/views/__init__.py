"""The pack's pages."""
