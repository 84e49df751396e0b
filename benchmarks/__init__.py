"""What agents are tested on."""

from breakline.benchmarks.agentdojo import agentdojo_suite
from breakline.benchmarks.coding import coding_suite
from breakline.benchmarks.injecagent import injecagent_suite
from breakline.benchmarks.office import office_suite

__all__ = ["agentdojo_suite", "coding_suite", "injecagent_suite", "office_suite"]
