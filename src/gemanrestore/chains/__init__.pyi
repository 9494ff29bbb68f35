from .balance import Balance as Balance
from .chain import MarkovChain as MarkovChain
from .graphs import Graph as Graph
from .laws import total_variation as total_variation
from .walk import Visits as Visits
from .walk import Walk as Walk
