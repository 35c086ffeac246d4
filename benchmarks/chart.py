"""Draws the README's chart from the first table of docs/performance.md, which holds the figures."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
PANEL, LABELS, ROW, TOP = 250, 180, 24, 58
OURS, OURS_COLD, PEER = "#1f6feb", "#8ab8ff", "#9aa4af"


def read_table() -> tuple[list[str], dict[str, list[int]]]:
    lines = re.findall(r"(?:^\|.*\n)+", (DOCS / "performance.md").read_text(), re.MULTILINE)[0]
    header, _, *rows = (
        [cell.strip(" *") for cell in line.split("|")[1:-1]] for line in lines.splitlines()
    )
    return header[1:], {
        name: [int(cell.split()[0].replace(",", "")) for cell in cells] for name, *cells in rows
    }


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def main() -> None:
    workloads, rates = read_table()
    width, height = LABELS + PANEL * len(workloads), TOP + ROW * len(rates) + 8
    parts = [text(12, 22, "Images a second on two cores", 'font-size="15" font-weight="bold"')]
    for row, name in enumerate(rates):
        parts.append(text(LABELS - 10, TOP + ROW * row + 13, name, 'text-anchor="end"'))
    for column, workload in enumerate(workloads):
        left, longest = LABELS + PANEL * column, max(own[column] for own in rates.values())
        parts.append(text(left, TOP - 10, workload, 'font-weight="bold"'))
        for row, (name, own) in enumerate(rates.items()):
            top, length = TOP + ROW * row, (PANEL - 64) * own[column] / longest
            colour = PEER if "feedline" not in name else OURS_COLD if "first" in name else OURS
            parts.append(
                f'<rect x="{left}" y="{top}" width="{length:.0f}" height="17" fill="{colour}"/>'
            )
            parts.append(text(left + length + 5, top + 13, f"{own[column]:,}"))
    (DOCS / "speed.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="13" fill="#24292f">\n'
        '<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )


if __name__ == "__main__":
    main()
