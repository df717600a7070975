"""Users, groups, sign-in and notifications."""
