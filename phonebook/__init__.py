"""Who is on the phone: agents, invites, tokens, presence and leases."""
