from .canvas import figure_html as figure_html
from .canvas import new_figure as new_figure
from .canvas import save_figure as save_figure
from .draws import plot_autocorrelation as plot_autocorrelation
from .draws import plot_histogram as plot_histogram
from .draws import plot_pairs as plot_pairs
from .draws import plot_run as plot_run
from .draws import plot_trace as plot_trace
