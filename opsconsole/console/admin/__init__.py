"""Each module registers its pages with the admin site."""

from . import agents, approvals, destinations, operations, policy, records

__all__ = ["agents", "approvals", "destinations", "operations", "policy", "records"]
