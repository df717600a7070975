"""Where rows are stored: actions decide in Python, and one statement writes all that they collected."""
