from .images import IMAGE_SUFFIXES as IMAGE_SUFFIXES
from .images import check_writable as check_writable
from .images import read_image as read_image
from .images import write_image as write_image
from .tables import Table as Table
from .tables import parse_table as parse_table
from .tables import read_table as read_table
from .tables import write_csv as write_csv
