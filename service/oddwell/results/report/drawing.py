"""Charts, structures and pictures as `data:` addresses, in which no script can run."""

from base64 import b64encode
from importlib.util import find_spec

from oddwell.results.charts import Spec

LONGEST_SMILES = 1000
FONT = "Liberation Sans, Arial, Helvetica, sans-serif"


def chart_address(spec: Spec, width: int | None = None) -> str:
    from vl_convert import vegalite_to_svg

    config = spec.get("config", {}) | {"font": FONT, "view": {"stroke": None}}
    sized = spec | {"config": config} | ({"width": width} if width else {})
    return address(vegalite_to_svg(sized, allowed_base_urls=[]).encode(), "image/svg+xml")


def structure_address(smiles: str | None) -> str | None:
    """None without RDKit, or if it cannot read the text."""
    if not smiles or len(smiles) > LONGEST_SMILES or not find_spec("rdkit"):
        return None
    from rdkit import Chem, rdBase
    from rdkit.Chem.Draw import rdMolDraw2D

    with rdBase.BlockLogs():
        if (molecule := Chem.MolFromSmiles(smiles)) is None:
            return None
    drawer = rdMolDraw2D.MolDraw2DSVG(240, 150)
    rdMolDraw2D.PrepareAndDrawMolecule(drawer, molecule)
    drawer.FinishDrawing()
    return address(drawer.GetDrawingText().encode(), "image/svg+xml")


def address(content: bytes, kind: str = "image/jpeg") -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"
