"""The page in Chromium. Tests wait for states, and so hold however slow the machine is."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.conftest import cli
from tests.page.samples import build_alignment, build_hour, build_interview, make_hum

HEAR_CLICK = Path(__file__).with_name("hear_click.js").read_text("utf-8")
LIST_LINES = """() => [...document.querySelectorAll(".line p")].map((line) =>
    [...line.childNodes].map((n) => n.matches?.(".mark") ? "^" : n.textContent).join(""))"""
FIND_DARKEST = """(id) => {
    const canvas = document.getElementById(id), { width, height } = canvas;
    const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
    const ink = new Array(width).fill(0);
    for (let i = 0; i < width * height; i++) ink[i % width] += pixels[4 * i + 3];
    const [start, end] = document.getElementById("detail").dataset.drawn.split(" ").map(Number);
    return start + (end - start) * (ink.indexOf(Math.max(...ink)) + 0.5) / width;
}"""
# Playing starts wherever the page has put the audio, so noting that place needs no timing.
NOTE_STARTS = """() => {
    const audio = document.querySelector("audio"), play = audio.play;
    window.starts = [];
    audio.play = () => { starts.push(audio.currentTime); return play.call(audio); };
}"""


@pytest.fixture(scope="module")
def interview(tmp_path_factory):
    """The page is moved after it is written, as when it is mailed."""
    folder = tmp_path_factory.mktemp("written")
    build_interview().write_page(folder / "talk.html")
    return Path(shutil.move(folder / "talk.html", tmp_path_factory.mktemp("moved") / "é #1.html"))


@pytest.fixture
def page(show, interview):
    opened = show(interview)
    opened.evaluate(NOTE_STARTS)
    return opened


def read_audio(page, name):
    return page.evaluate("(name) => document.querySelector('audio')[name]", name)


def read_start(page):
    return page.evaluate("starts.at(-1)")


def read_style(locator, name):
    return locator.evaluate("(element, name) => getComputedStyle(element)[name]", name)


def find_texts(page, selector):
    return page.locator(selector).all_text_contents()


def seek(page, time):
    page.get_by_role("slider").fill(str(time))
    page.wait_for_selector("#detail[data-drawn]")


def test_doubts_are_listed_worst_first_in_plain_words(page):
    assert find_texts(page, ".doubt .badge") == [
        "− Not spoken",
        "+ Not in the transcript",
        "↻ Said again",
        "? May be other words",
        "− Not spoken",
        "! Has a sound that the model lacks",
        "× Could not be aligned",
    ]
    assert find_texts(page, ".doubt .when")[:3] == ["0:07.0", "0:02.6", "0:07.2"]
    assert "Did you not. Nobody read this. Twice" in find_texts(page, ".context")[0]
    assert find_texts(page, ".context del") == ["Nobody read this", "went"]
    assert find_texts(page, "#summary") == ["0:40 · 2 speakers · 23 words · 7 doubts"]


def test_doubts_can_be_sorted_by_time_and_chosen_by_kind(page):
    page.get_by_label("Order of the doubts").select_option("time")
    assert find_texts(page, ".rank") == list("4251367")
    page.get_by_label("Kind of doubt").select_option("unspoken")
    assert find_texts(page, ".rank") == list("51") and page.locator(".pin").count() == 2
    page.get_by_role("button", name="Next doubt").click()
    assert read_start(page) == pytest.approx(3.3)


def test_the_transcript_is_as_typed_with_its_doubts_in_place(page):
    assert page.evaluate(LIST_LINES) == [
        "ANN 00:01 😀 It cost $5, honestly.^\n",
        "We never ever went [laughter] back.\n",
        "Did you not.\n",
        "Nobody read this.\n",
        "Ann: ^Twice over, Xhosa too.\n",
        "Lost turn.\n",
    ]
    assert find_texts(page, "#transcript .speaker") == ["Ann", "Bo", "Ann: "]
    assert find_texts(page, "#transcript .aside") == ["ANN 00:01 ", "[laughter]"]
    assert find_texts(page, "#transcript del") == ["went", "Nobody", "read", "this"]
    assert find_texts(page, "#transcript .doubted") == ["It", "cost", "Xhosa", "Lost", "turn"]
    assert find_texts(page, "#transcript .unsure") == ["back"]
    assert "five dollars" in page.locator(".word", has_text="$5").get_attribute("title")
    marked = [page.locator(f"#transcript {s}").first for s in ("del", ".doubted", ".unsure")]
    lines = [read_style(word, "textDecoration") for word in marked]
    assert "line-through" in lines[0] and "wavy" in lines[1] and "dotted" in lines[2]


def test_a_doubt_is_played_with_a_lead_in_and_then_stops(page):
    page.locator(".doubt").nth(1).click()
    assert read_start(page) == pytest.approx(1.6)
    expect(page.locator("#clock")).to_have_text("0:04.0 / 0:40.0")
    expect(page.locator("#play")).to_have_text("Play")
    assert read_audio(page, "paused") and read_audio(page, "currentTime") == pytest.approx(4.0)
    assert page.evaluate("document.querySelector('audio').played.end(0)") >= 3.99
    assert find_texts(page, "#transcript .lit") == ["never"]
    assert find_texts(page, ".band.current") == ["+ Not in the transcript"]
    page.keyboard.press("Space")
    page.wait_for_function("() => document.querySelector('audio').currentTime > 4.2")


def test_words_that_are_said_at_once_are_both_lit_and_lie_apart(page):
    seek(page, 4.4)
    assert find_texts(page, "#transcript .lit") == ["ever", "Did"]
    upper, lower = (box.bounding_box() for box in page.locator(".word-box.lit").all())
    assert upper["y"] + upper["height"] <= lower["y"]
    seek(page, 3.0)
    assert not find_texts(page, ".lit")


def test_a_click_plays_from_a_word_or_from_the_signal(page):
    page.locator(".word", has_text="$5").click()
    assert read_start(page) == pytest.approx(1.7)
    page.locator("#play").click()
    seek(page, 1)
    box, signal = page.locator(".word-box", has_text="honestly"), page.locator("#signal")
    edges = box.bounding_box()
    page.mouse.click(edges["x"] + edges["width"] / 2, signal.bounding_box()["y"] + 20)
    assert read_start(page) == pytest.approx(2.3, abs=0.01)
    page.locator("#transcript del").first.click()
    assert read_start(page) == pytest.approx(3.3)


def test_the_overview_has_each_doubt_at_its_time(page):
    whole, pin = page.locator("#overview"), page.locator(".pin[data-kind='turn left out']")
    outer, inner = whole.bounding_box(), pin.bounding_box()
    assert 40 * (inner["x"] - outer["x"]) / outer["width"] == pytest.approx(10, abs=0.05)
    pin.locator("span").click()
    assert read_start(page) == pytest.approx(9)


def test_every_action_has_a_key(page):
    for key, start in [("n", 6.0), ("n", 1.6), ("p", 6.0), ("p", 9.0), ("r", 9.0)]:
        page.evaluate("starts.length = 0")
        page.keyboard.press(key)
        assert read_start(page) == pytest.approx(start)
    expect(page.locator(".doubt[aria-current]")).to_be_focused()
    assert read_style(page.locator(":focus"), "outlineStyle") == "solid"
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    assert read_start(page) == pytest.approx(7.8)
    page.keyboard.press("ArrowLeft")  # a seek lets it play on
    page.evaluate("() => { document.querySelector('audio').play().catch(() => {}) }")
    page.keyboard.press("Space")
    assert read_audio(page, "paused")
    seek(page, 1)
    for key, time in [("ArrowRight", 3), ("Shift+ArrowRight", 33), ("ArrowLeft", 31)]:
        page.keyboard.press(key)
        assert read_audio(page, "currentTime") == pytest.approx(time)
    for key, speed in [("f", 1.25), ("s", 1), ("s", 0.75), ("Control+b", 0.75)]:
        page.keyboard.press(key)
        assert read_audio(page, "playbackRate") == speed
    seek(page, 1)
    for key, start in [("w", 1.3), ("w", 1.7), ("b", 1.3)]:
        page.keyboard.press(key)
        assert read_start(page) == pytest.approx(start)
    widths = []
    for key in "io":
        page.keyboard.press(key)
        widths.append(page.locator("#overview-window").bounding_box()["width"])
    assert widths[1] == pytest.approx(2 * widths[0], abs=1)
    page.evaluate("document.dispatchEvent(new KeyboardEvent('keydown', {key: 'מ', code: 'KeyN'}))")
    assert read_start(page) == pytest.approx(9.0)


def test_tab_reaches_each_control_and_each_list_once(page):
    stops = []
    for _ in range(12):
        page.keyboard.press("Tab")
        stops.append(page.locator(":focus").aria_snapshot().splitlines()[0])
    assert [re.search(r'"(.{4,14})', stop)[1].split('"')[0] for stop in stops] == [
        *("Position in th", "Play", "Replay", "Previous doubt", "Next doubt", "Speed", "Zoom out"),
        *("Zoom in", "Kind of doubt ", "Order of the d", "1 − Not spoken", "Play from 0:00"),
    ]
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert read_start(page) == pytest.approx(3.5)


def test_the_policy_forbids_any_request(page, show):
    ask = "fetch('data:,anything').then(() => 'fetched', () => 'refused')"
    assert page.evaluate(ask) == "refused"
    assert "Content Security Policy" in show.faults[0]
    show.faults.clear()


def test_a_narrow_dark_window_holds_the_page(show, interview):
    page = show(interview, viewport={"width": 320, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    paper, ink = (read_style(page.locator("body"), name) for name in ("backgroundColor", "color"))
    assert int(paper[4:].split(",")[0]) < 60 and int(ink[4:].split(",")[0]) > 200
    page.locator(".word", has_text="Xhosa").click()
    expect(page.locator("#detail")).to_be_in_viewport(ratio=1)


def test_right_to_left_text_runs_from_the_right(show):
    lines = [(1, "דנה", "", "שלום עולם."), (2, "Bo", "", "Hello there.")]
    page = show(build_alignment(make_hum(3), lines, [(0.2, 1, "repeated", "שלום")]))
    lefts = [word.bounding_box()["x"] for word in page.locator(".word").all()]
    assert lefts[2] < lefts[3] < lefts[1] < lefts[0]
    assert page.locator("#transcript .mark").bounding_box()["x"] > lefts[0]
    assert read_style(page.locator(".context"), "direction") == "rtl"


def test_users_text_stays_text(show):
    words = ["</script>", "<!--<script>", "<img/src=x>", "&amp;", "$audio", "${x}", "\u2069\u202ea"]
    name = "</title></script><b>$script\u2069\u202e"
    lines = [(0.1, name, "", " ".join(words)), (3, name, "<i>\udcff ", "a\ud800 plain")]
    alignment = build_alignment(make_hum(4), lines, [(0.1, 2, "poor fit", lines[0][3])], id=name)
    page = show(replace(alignment, doubts=[alignment.doubts[0]._replace(speaker=name)]))
    assert find_texts(page, ".word")[:-2] == words and page.title() == name
    assert find_texts(page, ".speaker") == [name, name] and find_texts(page, "h1") == [name]
    assert find_texts(page, ".context mark") == [lines[0][3]]
    assert not page.locator("img, b, i").count() and page.locator("script").count() == 2
    second, last = page.locator(".word").all()[-2:]
    assert second.evaluate("(word) => word.textContent.charCodeAt(1)") == 0xD800
    assert second.bounding_box()["x"] < last.bounding_box()["x"]  # the override has ended


def test_phones_with_no_doubts_still_play(show):
    alignment = build_alignment(make_hum(3), [(0.5, None, "", "a b"), (2, None, "", "c")])
    page = show(replace(alignment, words=[], sentences=()))
    expect(page.get_by_text("No doubts.")).to_be_visible()
    expect(page.get_by_role("button", name="Next doubt")).to_be_hidden()
    assert page.evaluate(LIST_LINES) == ["A B ", "C"]
    page.evaluate(NOTE_STARTS)
    page.keyboard.press("n")
    page.locator(".word", has_text="C").click()
    assert page.evaluate("starts") == [2]


def test_doubts_about_phones_are_placed_by_their_times(show):
    doubts = [(0.9, 1.7, "poor fit", ""), (8, 9, "turn left out", "")]
    alignment = build_alignment(make_hum(3), [(0.5, None, "", "a b c d")], doubts)
    page = show(replace(alignment, words=[], sentences=()))
    assert find_texts(page, "#transcript .doubted") == ["B", "C"]
    assert find_texts(page, ".context mark")[0].split() == ["B", "C"]
    page.evaluate(NOTE_STARTS)
    page.keyboard.press("p")  # this doubt is beyond the end of the audio
    assert read_start(page) == pytest.approx(2)


def test_an_hour_is_drawn_and_heard_at_the_right_times(show):
    samples = np.zeros(3600 * 16_000, np.float32)  # silence is quick to encode
    samples[:48_000], samples[-48_000:] = make_hum(3, [0.75]), make_hum(3, [1.5])
    page = show(build_hour(samples), bypass_csp=True)  # for the listener's worklet
    assert (page.locator(".word").count(), page.locator(".doubt").count()) == (9000, 500)
    for start, click in [(0.3, 0.75), (3598.13, 3598.5)]:
        seek(page, start)
        for canvas in ("waveform", "spectrogram"):
            assert page.evaluate(FIND_DARKEST, canvas) == pytest.approx(click, abs=0.008)
    assert page.evaluate(HEAR_CLICK, 3598.13) == pytest.approx(3598.5, abs=0.005)
    seek(page, 0)
    page.keyboard.press("n")
    expect(page.locator(".word", has_text="w899-2")).to_be_in_viewport()
    assert find_texts(page, ".doubt[aria-current] .when") == ["59:56.8"]


def test_the_command_writes_a_page_that_plays(show, corpora, tmp_path):
    (talks := tmp_path / "talks").mkdir()
    shutil.copy(next(corpora.glob("80_excerpts/wavs/LJ/LJ-79.*")), talks)
    (talks / "LJ-79.txt").write_text("Let the reader remember my dream!")
    cli("align", "english", talks, "-o", tmp_path / "out", "--export", "html")
    page = show(tmp_path / "out" / "LJ-79.html")
    assert page.evaluate(LIST_LINES) == ["Let the reader remember my dream!"]
    seek(page, 1.1)
    assert find_texts(page, "#transcript .lit") == ["remember"]
    assert find_texts(page, ".word-box.lit .phone")[0] == "R"
