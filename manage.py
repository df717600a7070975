#!/usr/bin/env python
"""The same program as `opsconsole`."""

from opsconsole.cli import main

if __name__ == "__main__":
    main()
