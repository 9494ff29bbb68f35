from .comparison import compare as compare
from .metrics import psnr as psnr
from .metrics import scores as scores
from .metrics import ssim as ssim
from .metrics import wrong_pixels as wrong_pixels
from .results import Comparison as Comparison
from .results import Entry as Entry
