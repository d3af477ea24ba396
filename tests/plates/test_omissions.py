import pytest

from oddwell.plates.maps.platemap import read_platemap


@pytest.fixture
def read(table):
    def platemap(text):
        header, *rows = text.split("|")
        lines = [f"well,{header}", *(f"A{n},{row}" for n, row in enumerate(rows, 1))]
        return read_platemap(table("\n".join(lines), "map.csv"))

    return platemap


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Wirkstoff,dose|a,1|b,2", "no compound in any well. Its unread columns are 'Wirkstoff'"),
        ("role,what|negative,|sample,a", "names no compound"),
        ("drug,what|,a|,b", "names no compound"),
        ("treatment,drug given|DMSO,|treated,a|treated,b", "'drug given' went unread"),
        ("drug,Menge|DMSO,|a,1|a,10", "no doses, but 'Menge'"),
        ("drug,Konz. [µM]|DMSO,|a,10|b,10", "no doses, but 'Konz. [µM]'"),
        ("drug,log10 conc|DMSO,|a,-6|a,-5", "no doses, but 'log10 conc'"),
        ("drug,dose step|DMSO,|a,1|a,2", "no doses, but 'dose step'"),
        ("drug,value,unit|DMSO,,|a,10,uM", "no doses, but 'value'"),
        ("drug,given|DMSO,|a,10 uM", "no doses, but 'given'"),
        ("drug,dilution|DMSO,|a,100|a,1000", "no doses, but 'dilution'"),
        ("drug|DMSO|a 1 uM|a 10 uM", "names such as 'a 1 uM'"),
        ("drug|Control|a", "a compound is named 'Control'"),
        ("drug|DMSO_1|DMSO_2|a", "a compound is named 'DMSO_1'"),
        ("drug,dose|a,0|a,1", "some wells have a dose of 0"),
        ("drug|DMSO||a", "1 well with no compound and no role (A2) would count as solvent"),
        ("drug,role|,neg|NA,|,|,empty|a,", "2 wells with no compound and no role (A2"),
        ("drug,type|x,neg|a,azole", "'type' says 'neg'"),
        ("drug,category|DMSO,negcon|x,poscon|a,trt", "'category' says 'poscon'"),
    ],
)
def test_what_seems_to_have_gone_unread_is_doubted(read, text, words):
    (doubt,) = read(text).doubts
    assert words in doubt and "map.csv" in doubt


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("drug|DMSO|a|b", "gives no doses"),
        ("drug,dose|DMSO,|a,", "gives no doses"),
        ("drug,dose|DMSO,|a,|a,1|b,", "only some wells of 'a'."),
        ("drug|DMSO|a 10 uM|b 10 uM|PEG 400", "gives no doses"),
        ("drug,rep,n,hours,temp,day|DMSO,1,1,4,20,1|a,1,1,4,20,3|a,3,2,8,25,7", "gives no doses"),
        ("drug,MW,stock (mM),logP,IC50 (uM)|DMSO,,,,|a,301,10,2.5,1|b,250,5,3,9", "gives no doses"),
        ("drug,spore conc,DMSO conc|DMSO,100,1|a,100,1|a,1000,1", "gives no doses"),
        ("drug,drug class,compound lot|DMSO,,|a,azole,x|a,azole,y|b,SDHI,z", "gives no doses"),
        ("drug,Gram,diet|DMSO,negative,control|a,positive,control|a,negative,fat", "no doses"),
        ("drug,dose,solvent,in|a,1,DMSO,DMSO|b,1,water,DMSO|c,1,,DMSO", "has no solvent wells"),
        ("drug,role|DMSO,sample|a,sample", "has no solvent wells"),
        ("drug|DMSO|DMSO", "names no compound"),
        ("role,strain|negative,wt|sample,mutant", "names no compound"),
    ],
)
def test_what_may_rightly_be_absent_is_only_noted(read, text, note):
    found = read(text)
    assert not found.doubts
    assert any(note in line for line in found.notes)


def test_a_full_map_needs_no_remark(read):
    found = read("drug,dose,role,strain,OD|DMSO,,negative,wt,0.4|a,1 uM,,wt,0.3|a,2 uM,,wt,0.1")
    assert (found.notes, found.doubts) == ((), ())


def test_real_maps_ask_nothing(real_data):
    maps = [*real_data.glob("exports/operetta/*.csv"), real_data / "bbbc010/platemap.csv"]
    maps += [real_data / "bbbc021/labels.csv", real_data / "bbbc021_profiles/wells.csv"]
    assert [doubt for path in maps for doubt in read_platemap(path).doubts] == []


@pytest.mark.parametrize(
    "text", ["drug|||a", "drug,dose|DMSO,|,0|a,1", "drug,role|DMSO,|,control|a,|,empty"]
)
def test_a_blank_well_is_surely_solvent_if_none_is_named_or_its_row_says_so(read, text):
    platemap = read(text)
    roles = [well.role for well in platemap.wells(None).values()]
    assert roles[:3] == ["negative", "negative", "sample"] and not platemap.doubts
