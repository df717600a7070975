"""Rules, daily caps and quorums."""
