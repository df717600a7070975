"""Evidence bundles: exports of the log that verify with only a public key."""
