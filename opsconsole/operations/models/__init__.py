"""The tables of operations, agents, keys and policy."""

from .agent import Agent, Allowance, Token
from .journal import Forgotten, Segment
from .key import Key
from .lookup_proof import LookupProof
from .operation import Operation
from .pause import Pause
from .policy import Cap, CapUse, Rule
from .recipe import Recipe
from .restore import Restore
