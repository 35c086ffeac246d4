"""Prints results as Markdown."""

import statistics

Run = dict[str, float]


def print_table(workload: str, unit: str, runs: dict[str, list[Run]]) -> None:
    """Ratios are against the fastest peer's later epochs, when it is warm."""
    medians = {
        name: {field: statistics.median(run[field] for run in own) for field in own[0]}
        for name, own in runs.items()
        if own
    }
    peers = [row["later"] for name, row in medians.items() if name != "feedline"]

    def rate(value: float, with_ratio: bool = True) -> str:
        return f"{value:,.0f}" + (f" ({value / max(peers):.2f}x)" if peers and with_ratio else "")

    print(
        f"\n| {workload}, {unit}s a second | First epoch | Later epochs | CPU µs each | Peak MB |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, row in sorted(medians.items(), key=lambda item: -item[1]["later"]):
        cells = [name, rate(row["first"], name == "feedline"), rate(row["later"])]
        cpu = row["cpu"] * 1e6
        cells += [f"{cpu:,.0f}" if cpu >= 100 else f"{cpu:.3g}", f"{row['memory']:,.0f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
