"""Who may approve what: quorums, votes and delegations."""
