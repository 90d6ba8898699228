import unicodedata
import zipfile

import openpyxl
import pytest

from tests.data.folders import features, own, save_workbook, write
from usfgw_jax.data.folder.open import open_dataset
from usfgw_jax.data.tables.rows import read_table
from usfgw_jax.errors import InputError

CLEAN = 'video,actions\n-a.1,"cut bread, pour café"\nb,\nc,stir\n'
SETS = [("cut bread", "pour café"), (), ("stir",)]


def sets(folder):
    return [video.actions for video in open_dataset(folder).videos]


SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "old mac": CLEAN.replace("\n", "\r"),
    "title and blank rows": 'Kitchen study, "spring"\n,\n' + CLEAN.replace("\nb", "\n\n,\nb"),
    "semicolons": 'Video ; ACTIONS\n"-a.1";"cut bread,"\n-a.1;pour café\nb;\nc;stir\n',
    "tabs": "video\tactions\n-a.1\tcut bread; pour café\nb\nc\tstir",
    "no quotes": CLEAN.replace('"', ""),
    "a row an action": "video,action\n-a.1,pour café\nc,stir\n-a.1,cut bread\nb,\nc,stir",
    "other columns": ",Label,notes,File name\n0,cut bread;pour café,,-a.1.mp4\n"
    '1,,"a, b",b\n2,stir,,c',
    "line breaks": CLEAN.replace(", ", "\n"),
    "pandas lists": "video,actions\n-a.1,\"['cut bread', 'pour café']\"\nb,[]\nc,{'stir'}",
    "pandas tuples": "video,actions\n-a.1,\"('cut bread', 'pour café')\"\nb,()\nc,\"('stir',)\"",
    "NumPy names": "video,actions\n-a.1,\"['cut bread'\n 'pour café']\"\nb,set()\n"
    "c,[np.str_('stir')]",
    "R vectors": 'video,actions\n-a.1,"c(""cut bread"", ""pour café"")"\nb,c()\nc,stir',
    "bars": CLEAN.replace(", ", "|"),
    "Chinese commas": CLEAN.replace(", ", "\uff0c"),
    "look-alike letters": unicodedata.normalize("NFD", CLEAN).replace("t b", "t\xa0 \u200bb"),
    "guarded formula": CLEAN.replace("-a", "'-a"),
    "joined files": CLEAN.replace("\nb", "\nvideo,actions\nb"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_sheet_as_people_save_it(tmp_path, form):
    assert sets(own(tmp_path, SAVED[form])) == SETS


def test_brackets_hold_a_list_of_numbers_or_belong_to_a_name(tmp_path):
    sheet = 'video,actions\n-a.1,"[1, 12]"\nb,"[noise], cut (bread)"\nc,[1]'
    assert sets(own(tmp_path, sheet)) == [("1", "12"), ("[noise]", "cut (bread)"), ("1",)]


@pytest.mark.parametrize("cell", ["cut (bread, cheese)", "[cut, stir]", "“cut, stir”"])
def test_a_name_is_never_cut_inside_brackets(tmp_path, cell):
    with pytest.raises(InputError, match=r"line 4: .* is cut off inside brackets"):
        sets(own(tmp_path, CLEAN.replace("stir", f'"{cell}"')))


@pytest.mark.parametrize("cell", ["None", "-", "NA"])
def test_a_word_for_nothing_is_not_learnt_as_an_action(tmp_path, cell):
    own(tmp_path, CLEAN.replace("\nb,", f"\nb,{cell}"))
    with pytest.raises(InputError, match=f"line 3: '{cell}' seems to stand for no action"):
        sets(tmp_path)
    assert open_dataset(tmp_path, background=cell).vocabulary == (cell, *SETS[0], "stir")


def test_a_workbook_with_a_title_numbers_and_another_sheet(tmp_path):
    write(tmp_path, features() | {"features/12.npy": features()["features/b.npy"]})
    rows = [["Study"], [], [None, "Video", "Actions"], [None, "-a.1", "cut bread\npour café"]]
    rows += [[None, "b"], [None, "c", "stir"], [None, 12, 7]]
    save_workbook(tmp_path / "Actions.xlsx", notes=[["read me"]], sets=rows)
    assert sets(tmp_path) == [SETS[0], ("7",), *SETS[1:]]


@pytest.mark.parametrize(("cell", "shown"), [("#N/A", "#N/A"), ("=C2", "#UNCALCULATED!")])
def test_a_formula_without_a_result_is_no_empty_cell(tmp_path, cell, shown):
    rows = [["video", "actions", "notes"], ["-a.1", "cut", cell], ["b"], ["c", "stir"]]
    save_workbook(write(tmp_path, features()) / "actions.xlsx", sets=rows)
    assert sets(tmp_path) == [("cut",), (), ("stir",)]
    save_workbook(tmp_path / "actions.xlsx", sets=[*rows, ["b", cell]])
    with pytest.raises(InputError, match=f"row 5: the cell for actions is {shown}"):
        sets(tmp_path)


def test_a_far_cell_is_refused_before_its_sheet_is_loaded(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "video"
    workbook.save(write(tmp_path, features()) / "actions.xlsx")
    with pytest.raises(InputError, match="reaches row 1,048,576 and column 16,384"):
        sets(tmp_path)


@pytest.mark.parametrize(
    ("cell", "below", "message"),
    [
        ("", "", "no action set for video 'b'"),
        ('<table:table-cell table:formula="of:=A1"/>', "", "row 2: .* is #UNCALCULATED!"),
        ("", 'table:number-rows-repeated="9000000"', "reaches row 9,000,002 and column 2"),
    ],
)
def test_the_same_holds_for_opendocument(tmp_path, cell, below, message):
    def text(value):
        return f'<table:table-cell office:value-type="string" office:string-value="{value}"/>'

    rows = [("", text("video") + text("actions")), ("", text("c") + cell), (below, text("-a.1"))]
    body = "".join(f"<table:table-row {more}>{cells}</table:table-row>" for more, cells in rows)
    with zipfile.ZipFile(write(tmp_path, features()) / "actions.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="S">{body}</table:table>')
    with pytest.raises(InputError, match=message):
        sets(tmp_path)


def test_a_merged_cell_names_the_video_of_each_of_its_rows(tmp_path):
    workbook = openpyxl.Workbook()
    for row in ["video,action", "-a.1,cut bread", ",pour café", "b,", "c,stir"]:
        workbook.active.append(row.split(","))
    workbook.active.merge_cells("A2:A3")
    workbook.save(write(tmp_path, features()) / "actions.xlsx")
    assert sets(tmp_path) == SETS


def test_in_prose_an_open_quote_ends_with_its_line(tmp_path):
    path = write(tmp_path, {"t.tsv": 'id\ttext\n1\t"so, he said\n2\tno'}) / "t.tsv"
    rows = read_table(path, {"id": ["id"], "text": ["text"]}, prose=True)
    assert [row["text"] for row in rows] == ["so, he said", "no"]


def test_two_sheets_of_sets_are_refused(tmp_path):
    rows = [["video", "actions"], ["b", "cut"]]
    save_workbook(write(tmp_path, features()) / "actions.xlsx", old=rows, new=rows)
    with pytest.raises(InputError, match=r"sheet 'old' and .* sheet 'new' both hold"):
        open_dataset(tmp_path)


def test_a_name_with_a_comma_is_kept_whole_if_the_mapping_has_it(tmp_path):
    write(own(tmp_path, CLEAN), {"mapping.txt": "1 cut bread, pour café\n0 stir"})
    assert sets(tmp_path)[0] == ("cut bread, pour café",)
    assert open_dataset(tmp_path).vocabulary == ("background", "stir", "cut bread, pour café")


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        (CLEAN.replace("b,\n", ""), "no action set for video 'b'"),
        (CLEAN + "d,stir", "line 5: video 'd' is not in features/"),
        (CLEAN + ",whisk", "line 5: actions without a video"),
        (CLEAN + "c,Stir", "'Stir' and 'stir' differ only in letter case"),
        (CLEAN.replace('é"', "é"), "line 2: a quote is never closed"),
        (CLEAN.partition("\n")[2], "no header row with the columns 'video', 'action'"),
        ("video,actions,notes\nb,cut,pour,fine", "line 2: 'fine' stands under no heading"),
        ("video,actions,\nb,cut,checked", "line 2: 'checked' stands under no heading"),
        ("video,action,action 2\nb,cut,pour", "several columns are headed 'action'"),
        (CLEAN.replace("stir", "#N/A"), "line 4: the cell for actions is #N/A"),
        (CLEAN.replace("stir", "#REF!"), "line 4: the cell for actions is #REF!"),
        (CLEAN.replace("stir", "c001 1.10 4.50"), "line 4: 'c001 1.10 4.50' seems to hold times"),
        (CLEAN.replace("stir", "stir (0:05)"), "seems to hold times"),
        (CLEAN.replace("stir", "3-9 s stir"), "seems to hold times"),
        (CLEAN + "mon/b.mp4,cut\ntue/b.mp4,stir", "line 6: 'mon/b.mp4' and 'tue/b.mp4' would both"),
        (CLEAN + "b.mp4,cut\nb.avi,stir", "line 6: 'b.mp4' and 'b.avi' would both be video 'b'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_sheet_in_doubt_is_refused(tmp_path, sheet, message):
    with pytest.raises(InputError, match=message):
        open_dataset(own(tmp_path, sheet))


def test_a_sheet_saved_twice_or_broken(tmp_path):
    write(own(tmp_path), {"actions.xlsx": b"not a workbook"})
    with pytest.raises(InputError, match="may disagree: keep one"):
        open_dataset(tmp_path)
    (tmp_path / "actions.csv").unlink()
    with pytest.raises(InputError, match="not a readable workbook"):
        open_dataset(tmp_path)
