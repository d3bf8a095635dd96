# /// script
# dependencies = ["pandas", "matplotlib", "openpyxl"]
# ///
from pathlib import Path
from typing import Any

import pandas

from qilbee import progress


def report(sales: Path) -> dict[str, Any]:
    """Totals a CSV of sales by region, as a bar chart and a workbook."""
    progress(0, 2, "reading")
    totals = pandas.read_csv(sales, usecols=["region", "amount"]).groupby("region").sum()
    progress(1, 2, "drawing")
    totals.to_excel("totals.xlsx")
    return {"total": totals["amount"].sum(), "chart": totals.plot.bar(), "totals": Path("totals.xlsx")}
