"""The console, in real Chromium."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import trispectra
from tests.figures import crop, crops, draw, encode
from tests.serving import KEY

HOSTILE = "<img src=x onerror=alert(1)>\"'/?#%2F</script>"

HAND_OVER = """([selector, kind, bytes]) => {
  const data = new DataTransfer();
  data.items.add(new File([new Uint8Array(bytes)], "crop"));
  const event = kind === "drop" ? new DragEvent(kind, { dataTransfer: data, bubbles: true })
    : new ClipboardEvent(kind, { clipboardData: data, bubbles: true });
  document.querySelector(selector).dispatchEvent(event);
}"""


@pytest.fixture
def page(browser, api):
    origin, faults = str(api.base_url), []
    with browser.new_context(base_url=origin) as context:
        page = context.new_page()
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.on("request", lambda sent: origin in sent.url or faults.append(sent.url))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        yield page
    assert faults == []


def sign_in(page, key=KEY):
    page.goto("/")
    expect(page.get_by_label("Key")).to_be_focused()
    page.keyboard.type(key)
    page.keyboard.press("Tab")
    page.keyboard.type("Zoë\n")


def drop(page, modality, file, kind="drop"):
    slot = f"[data-modality={modality}]"
    page.wait_for_selector(slot)
    page.evaluate(HAND_OVER, [slot, kind, list(file)])
    page.wait_for_selector(f"{slot} canvas")


def press(page, name):
    """By keyboard, in the dialog if one is open."""
    within = page.locator("dialog") if page.locator("dialog").count() else page.locator("body")
    within.get_by_role("button", name=name, exact=True).press("Enter")


def test_a_wrong_key_is_told_and_an_empty_gallery_says_so(page):
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown")
    sign_in(page)
    press(page, "Search")
    expect(page.get_by_role("alert")).to_contain_text("at least one image")
    drop(page, "rgb", crop(0))
    press(page, "Search")
    expect(page.locator(".verdict")).to_contain_text("the gallery is empty")
    page.get_by_role("link", name="Identities").click()
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    page.route("**/status", lambda route: route.abort())
    page.get_by_role("link", name="Status").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/status")
    press(page, "Try again")
    expect(page.get_by_text("0 sightings of 0 identities")).to_be_visible()


def test_search_filter_and_confirm_with_pasted_and_sixteen_bit_crops(page, api):
    api.enrol_people(4, ["rgb", "ti"])
    api.enrol("at the gate", crops(9), camera="gate, north")
    sign_in(page)
    drop(page, "rgb", crop(2), "paste")
    drop(page, "ti", encode(Image.fromarray(np.uint16(draw(2, "ti")) + 7000), "TIFF"))
    press(page, "Search")
    expect(page.locator(".verdict h2")).to_have_text("Likely p2")
    expect(page.locator(".result").first.locator(".seen img")).to_have_js_property(
        "naturalWidth", 96
    )
    expect(page.locator(".result").first).to_contain_text("Stranger chance")
    assert "%" not in page.locator(".results").inner_text()
    press(page, "Confirm p2")
    press(page, "Enrol")
    expect(page.get_by_role("status")).to_contain_text("Enrolled as p2")
    assert api.ok("GET", "/identities/p2")["sightings"][-1]["modalities"] == ["rgb", "ti"]
    page.get_by_label("Cameras").fill("gate, north")
    page.keyboard.press("Enter")
    expect(page.locator(".result h3")).to_have_text(["at the gate"])
    page.get_by_label("Until").fill("2001-01-01T00:00")
    press(page, "Search")
    expect(page.locator(".verdict")).to_contain_text("No sighting passes")
    assert api.pages("/audit", action="search")[0]["operator"] == "Zoë"


def test_a_box_dragged_on_a_frame_finds_the_person_in_it(page, api):
    api.enrol_people(4)
    frame = Image.new("RGB", (1200, 400), "grey")
    for person in range(4):
        frame.paste(draw(person).resize((128, 256)), (100 + 250 * person, 100))
    sign_in(page)
    drop(page, "rgb", encode(frame, "JPEG"))
    shown = page.locator("canvas.frame").bounding_box()
    scale = shown["width"] / 1200
    page.mouse.move(shown["x"] + 728 * scale, shown["y"] + 356 * scale)
    page.mouse.down()
    page.mouse.move(shown["x"] + 600 * scale, shown["y"] + 100 * scale)
    page.mouse.up()
    assert int(page.get_by_label("Left").input_value()) == pytest.approx(600, abs=2)
    press(page, "Use this box")
    expect(page.locator("dialog")).to_have_count(0)
    press(page, "Search")
    expect(page.locator(".result h3").first).to_have_text("p2")


def test_hostile_text_stays_text_through_merging_erasing_and_the_audit_log(page, api):
    metadata = '{"<script>alert(2)</script>": "<b onmouseover=alert(3)>"}'
    api.enrol(HOSTILE, crops(0), camera=HOSTILE, metadata=metadata)
    api.enrol("..", crops(1))
    api.get("/gallery/1", headers={"X-Case": HOSTILE})
    sign_in(page)
    page.get_by_role("link", name="Identities").click()
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("dd")).to_have_text([HOSTILE, "<b onmouseover=alert(3)>"])
    assert "img" not in page.url
    press(page, "Merge")
    page.keyboard.type("nobody\n")
    expect(page.get_by_role("alert")).to_contain_text("no identity")
    page.get_by_label("Merge into").fill("..")
    press(page, "Merge")
    expect(page.locator(".sighting")).to_have_count(2)
    page.get_by_role("link", name="Find similar").first.click()
    expect(page.locator(".result h3")).to_have_text([".."])
    page.locator(".result h3 a").click()
    press(page, "Erase")
    page.keyboard.press("Enter")  # The focus starts on Cancel.
    expect(page.locator("dialog")).to_have_count(0)
    assert len(api.pages("/gallery")) == 2
    press(page, "Erase")
    press(page, "Erase for good")
    expect(page.get_by_text("Nobody is enrolled yet")).to_be_visible()
    page.get_by_role("link", name="Search").click()
    expect(page.locator(".result")).to_have_count(0)
    page.get_by_role("link", name="Audit log").click()
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    with page.expect_download() as saving:
        press(page, "Download CSV")
    assert "erase" in saving.value.path().read_text()


@pytest.mark.parametrize(
    ("role", "pages"),
    [("enrol", ["Enrol", "Status"]), ("search", ["Search", "Identities", "Status"])],
)
def test_a_role_sees_only_what_it_may_do_and_is_signed_out_when_revoked(page, api, role, pages):
    api.enrol_people(40)
    key = api.ok("POST", "/keys", json={"name": role, "roles": [role]})
    sign_in(page, key["key"])
    expect(page.locator("nav a")).to_have_text(pages)
    drop(page, "ni", crop(1, "ni"))
    if role == "enrol":
        page.get_by_label("Identity").fill("new")
        press(page, "Enrol")
        expect(page.get_by_role("status")).to_contain_text("Enrolled as new")
    else:
        press(page, "Search")
        expect(page.locator(".result")).to_have_count(10)
        expect(page.locator(".results button")).to_have_count(0)
        page.get_by_role("link", name="Identities").click()
        press(page, "Next")
        expect(page.locator(".tile")).to_have_count(4)
        page.locator(".tile").first.click()
        expect(page.locator(".sighting")).to_have_count(1)
        expect(page.locator("main button")).to_have_text(["Filter"])
    api.ok("DELETE", f"/keys/{key['id']}")
    page.evaluate("location.hash = 'status'")
    expect(page.get_by_role("alert")).to_contain_text("no longer accepted")


def test_the_consoles_modules_import_one_way():
    scripts = (Path(trispectra.__file__).parent / "console").glob("*.js")
    imports = {each.name: re.findall(r'from "\./(.*)"', each.read_text()) for each in scripts}
    assert list(TopologicalSorter(imports).static_order())[-1] == "main.js"
