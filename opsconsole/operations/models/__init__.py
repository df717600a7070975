"""The tables of operations, agents, keys and policy."""

from .agent import Agent, Allowance, Token
from .journal import Forgotten, Restore, Segment
from .key import Key, Recipe
from .lookup_proof import LookupProof
from .operation import Operation
from .pause import Pause
from .policy import Cap, CapUse, Rule
