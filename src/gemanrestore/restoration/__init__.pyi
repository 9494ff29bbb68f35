from .api import restore as restore
from .degradation import degrade as degrade
from .forward_model import box_kernel as box_kernel
from .forward_model import gaussian_kernel as gaussian_kernel
from .forward_model import geman_kernel as geman_kernel
from .noise import Noise as Noise
from .result import Restoration as Restoration
from .result import Trace as Trace
