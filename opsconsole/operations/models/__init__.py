from .agent import Agent, Allowance, Token
from .key import Key
from .lookup_proof import LookupProof
from .operation import Operation
from .pause import Pause

__all__ = ["Agent", "Allowance", "Key", "LookupProof", "Operation", "Pause", "Token"]
