"""The forms for agents, destinations and policy, shared by the admin and `apply`."""
