"""`resim run` and `resim status`."""

import signal
from typing import TYPE_CHECKING, Annotated, Any

import typer

from resim_dask.cli.output import JsonFlag, print_json
from resim_dask.wording import counted, note

if TYPE_CHECKING:
    from resim_dask.sweep.store.plan import Plan

app = typer.Typer()
_MOST_LINES = 20


@app.command()
def run(
    job: Annotated[str, typer.Argument(help="A YAML file, or the name of a shipped job.")],
    store: Annotated[
        str | None, typer.Option(help="A folder or URL.  [default: the job's name + .zarr]")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Workers to start.  [default: one for each core]")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(help="A DaskCluster file, or a running scheduler's address.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Say what is missing and how long it will take.")
    ] = False,
    redo: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LABEL", help="Compute an edited learner's or generator's cells again."
        ),
    ] = None,
    timeout: Annotated[float, typer.Option(help="Seconds after which a cell fails.")] = 3600,
    wait: Annotated[float, typer.Option(help="Seconds to wait for a cluster's workers.")] = 300,
) -> None:
    """Compute the cells of a job that its store lacks."""
    from resim_dask.studies import load_study
    from resim_dask.studies.running import locate
    from resim_dask.sweep import runner
    from resim_dask.sweep.options import RunOptions
    from resim_dask.sweep.store.cube import read_cube, read_status
    from resim_dask.sweep.store.plan import Plan

    options = RunOptions.parse(
        {
            "workers": workers,
            "cluster": cluster,
            "timeout": timeout,
            "wait": wait,
            "redo": redo or (),
        }
    )
    study, location = load_study(job), locate(job, store)
    if dry_run:
        plan = Plan.make(study, location, options.redo)
        if redo:
            print(f"Without --dry-run: {plan.discarding()}")
        _print_plan(plan, workers)
        return
    # A batch system's or a container's request to stop gets the same clean-up as Ctrl-C.
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        failed, stored = runner.run(study, location, options, own_process=True)
    except KeyboardInterrupt:
        note("Stopped. Finished cells are stored; the same command resumes.")
        raise typer.Exit(130) from None
    finally:
        signal.signal(signal.SIGTERM, handler)
    from resim_dask.report.text import summary_text

    print(summary_text(read_cube(location, chunked=False, stored=stored)))
    if failed:
        note(_status_text(read_status(location)))
        raise typer.Exit(1)


@app.command()
def status(
    store: Annotated[str, typer.Argument(help="A folder or URL.")], as_json: JsonFlag = False
) -> None:
    """Count a store's done, missing and failed cells, and say why each failure failed."""
    from resim_dask.sweep.store.cube import read_status
    from resim_dask.sweep.store.location import Location

    found = read_status(Location(store))
    if as_json:
        print_json(found)
    else:
        print(_status_text(found))


def _status_text(found: dict[str, Any]) -> str:
    from resim_dask.sweep.grid import scenario_label

    lines = ["{done:,} done, {missing:,} missing, {failed:,} failed".format(**found)]
    if found["lost"]:
        lines.append(
            f"{found['lost']:,} of the missing cells were stored, in chunks now damaged or absent."
        )
    if outside := found["missing"] - found["last_job"]["missing"]:
        lines.append(f"The last job did not ask for {outside:,} of the missing cells.")
    if len(lengths := found["iterations"]) > 1:
        lines.append(f"Done cells have from {lengths[0]:,} to {lengths[-1]:,} iterations.")
    by_reason: dict[str, list[dict[str, Any]]] = {}
    for failure in found["failures"]:
        by_reason.setdefault(failure["reason"], []).append(failure)
    for reason, cells in list(by_reason.items())[:_MOST_LINES]:
        lines.append(f"\n{counted(len(cells), 'cell')}: {reason}")
        lines += [
            f"  {scenario_label(cell['scenario'])}; {cell['estimator']}; "
            f"replicate {cell['replicate']}"
            for cell in cells[:3]
        ]
    if by_reason:
        lines.append("\nThe next run retries failed cells. `resim status --json` lists them all.")
    return "\n".join(lines)


def _print_plan(plan: "Plan", workers: int | None) -> None:
    from dask.system import CPU_COUNT

    from resim_dask.cube_terms import FAILED
    from resim_dask.sweep.forecast import forecast, run_seconds
    from resim_dask.sweep.grid import scenario_label
    from resim_dask.sweep.progress import roughly

    print(f"{plan.missing:,} of the job's {counted(plan.asked, 'cell')} missing.")
    if not plan.missing:
        return
    if failed := (plan.todo & (plan.status == FAILED)).sum():
        print(f"{failed:,} of them failed before.")
    if short := (plan.todo & (plan.iterations_done > 0)).sum():
        print(f"{short:,} of them will keep the iterations that they have.")
    lines = [
        f"  {scenario_label(scenario)}: "
        + ", ".join(f"{m} {n:,}" for m, n in zip(plan.grid.methods, counts, strict=True) if n)
        for scenario, counts in zip(plan.grid.scenarios, plan.todo.sum(axis=2), strict=True)
        if counts.any()
    ]
    print("\n".join(lines[:_MOST_LINES]), flush=True)
    if len(lines) > _MOST_LINES:
        print(f"  and {len(lines) - _MOST_LINES:,} more scenarios")
    seconds, problems = forecast(plan)
    for problem in problems[:_MOST_LINES]:
        note(f"A trial cell did not finish: {problem}")
    if seconds is None:
        print("The time is unknown, since no trial cell finished.")
    else:
        workers = workers or CPU_COUNT
        print(
            f"About {roughly(run_seconds(plan, seconds, workers))} on {counted(workers, 'worker')} "
            "as fast as this machine's cores, start-up aside."
        )
