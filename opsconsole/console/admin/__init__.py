"""Each module registers its pages with the admin site."""

from . import agents, destinations, policy, records

__all__ = ["agents", "destinations", "policy", "records"]
