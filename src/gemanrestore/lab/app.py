"""The marimo page of the lab. A cell is rerun whenever a control that it names changes."""

import marimo

app = marimo.App(width="medium", app_title="gemanrestore lab")

with app.setup:
    import marimo as mo

    from gemanrestore.lab import chain_view, metropolis_view, page, restoration_view

    RESTORATION, CHAIN, METROPOLIS = "Restoration", "Finite chain", "Metropolis-Hastings"


@app.cell
def _():
    view = mo.ui.tabs(dict.fromkeys([RESTORATION, CHAIN, METROPOLIS], ""))
    mo.hstack([mo.md("## gemanrestore lab"), view], justify="start", gap=3, align="center")
    return (view,)


@app.cell
def create_restoration_controls():
    """Create the controls of the restoration view."""
    sample = mo.ui.dropdown(restoration_view.SAMPLE_NAMES, "horse", label="Image")
    noise = mo.ui.dropdown(restoration_view.NOISE_NAMES, "flips", label="Noise")
    strength = mo.ui.slider(0.01, 0.49, 0.01, 0.2, show_value=True, label="Strength")
    add_noise = mo.ui.checkbox(True, label="Add this noise")
    beta = mo.ui.slider(0, 3, 0.05, 0.9, show_value=True, label="Beta")
    temperature = mo.ui.slider(0.1, 4, 0.1, 1, show_value=True, label="Temperature")
    timer = mo.ui.refresh(["0.25s", "0.5s", "1s"], "0.25s", label="Sweep")
    reset = mo.ui.button(label="Restart")
    # Laid out here, because a cell that names the timer runs again at each tick.
    settings = page.render_fields(
        noise=noise, strength=strength, add_noise=add_noise
    ) + page.render_fields(beta=beta, temperature=temperature, timer=timer, reset=reset)
    return add_noise, beta, timer, noise, reset, sample, settings, strength, temperature


@app.cell
def _(sample):
    sample  # selecting a sample image clears the upload
    upload = mo.ui.file(label="Upload")
    return (upload,)


@app.cell
def _(add_noise, noise, reset, sample, strength, upload):
    reset  # a click reruns this cell
    image_errors, restoration = page.FieldErrors(), None
    with image_errors.capture("image"):
        if upload.value:
            _image = restoration_view.load_uploaded_image(upload.name(), upload.contents())
        else:
            _image = restoration_view.load_sample_image(sample.value)
        restoration = restoration_view.RestorationView(
            _image, noise.value, strength.value, add_noise.value
        )
    return image_errors, restoration


@app.cell
def _(image_errors, sample, settings, upload, view):
    mo.stop(view.value != RESTORATION)
    mo.Html(
        image_errors.render_field("image", page.render_row(sample.text, upload.text)) + settings
    )
    return


@app.cell
def _(beta, timer, restoration, temperature, view):
    mo.stop(view.value != RESTORATION or restoration is None)
    timer  # each tick reruns this cell
    _errors, _result = page.FieldErrors(), ""
    with _errors.capture("sweep"):
        restoration.run_sweep(beta.value, temperature.value)
        _result = restoration.render_html()
    mo.Html(_errors.render_field("sweep", "") + _result)
    return


@app.cell
def create_chain_controls():
    """Create the controls of the finite chain view."""
    matrix = mo.ui.text_area(
        chain_view.EXAMPLE, rows=5, debounce=150, label="Transition matrix", full_width=True
    )
    start = mo.ui.text("0", debounce=150, label="Start state", full_width=True)
    steps = mo.ui.text("10", debounce=150, label="Steps per block", full_width=True)
    run_block = mo.ui.run_button(label="Run block", kind="success")
    new_walk = mo.ui.button(lambda count: count + 1, 0, label="New walk")
    return matrix, new_walk, run_block, start, steps


@app.cell
def _(matrix, new_walk, start):
    walk_errors, walk = page.FieldErrors(), None
    with walk_errors.capture("matrix"):
        _chain = chain_view.parse_matrix(matrix.value)
        with walk_errors.capture("start"):
            walk = chain_view.ChainView(_chain, start.value, new_walk.value)
    return walk, walk_errors


@app.cell
def _(matrix, new_walk, run_block, start, steps, view, walk, walk_errors):
    mo.stop(view.value != CHAIN)
    _errors, _result = page.FieldErrors(walk_errors), ""
    with _errors.capture("steps"):
        _steps = chain_view.parse_steps(steps.value)
        if walk and run_block.value:
            walk.run_block(_steps)
    with _errors.capture("matrix"):
        _result = walk.render_html() if walk else ""
    mo.Html(
        page.render_row(
            _errors.render_field("matrix", matrix, "22rem"),
            _errors.render_field("start", start, "12rem"),
            _errors.render_field("steps", steps, "12rem"),
        )
        + page.render_fields(run_block=run_block, new_walk=new_walk)
        + _result
    )
    return


@app.cell
def create_metropolis_controls():
    """Create the controls of the Metropolis-Hastings view."""
    density = mo.ui.text(
        metropolis_view.EXAMPLE, debounce=150, label="Density, up to a constant", full_width=True
    )
    is_log = mo.ui.checkbox(label="This is its logarithm")
    step = mo.ui.slider(steps=metropolis_view.STEPS, value=1, show_value=True, label="Step size")
    return density, is_log, step


@app.cell
def _(density, is_log, view):
    mo.stop(view.value != METROPOLIS)
    density_errors, sampler = page.FieldErrors(), None
    with density_errors.capture("density"):
        sampler = metropolis_view.MetropolisView(density.value, is_log.value)
    return density_errors, sampler


@app.cell
def _(density, density_errors, is_log, sampler, step):
    _errors, _result = page.FieldErrors(density_errors), ""
    with _errors.capture("density"):
        _result = sampler.html(step.value) if sampler else ""
    mo.Html(
        page.render_row(_errors.render_field("density", density, "34rem"))
        + page.render_fields(step=step, is_log=is_log)
        + _result
    )
    return
