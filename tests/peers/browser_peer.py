"""Opens reports on images with hostile names in Firefox, wide and narrow: PROGRAM [FOLDER].

The answer must be on the first screen, and nothing may be cut off.
FOLDER, an absolute path, gets screenshots.
"""

import csv
import os
import shutil
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from program import TINY, sidelight, skip, train, write_noise
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

CLASSES = ['<img src=x onerror="alert(1)">', "=SUM(A1,A2)", 'a&amp;b "c" ü']
SITES = ["<b>north", "a_hospital_with_a_very_long_name_that_has_no_space_in_it_to_break_at"]
FILE_STARTS = ["@cmd", "<script>alert(2)", "+1", "-2"]
# Firefox's window cannot be as narrow as a phone, so the page's viewport is set instead.
SCREENS = ((1280, 800), (390, 844), (850, 900), (360, 800))
SECTIONS = ["Mistakes", "Heat maps", "Scores by subgroup", "Images and features", "Training", "For a paper"]

# Names each element that leaves the screen, its parent or its picture, or that has to scroll.
FIND_CUT_OFF = """
for (const details of document.querySelectorAll("details")) details.open = true;
const leaves = (inner, outer, slack) => inner.left < outer.left - slack || inner.right > outer.right + slack;
return [...document.body.querySelectorAll("*")].filter(element => {
  const box = element.getBoundingClientRect();
  if (box.width == 0) return false;
  if (element.ownerSVGElement) {
    const picture = element.ownerSVGElement.getBoundingClientRect();
    return leaves(box, picture, 2) || box.top < picture.top - 2 || box.bottom > picture.bottom + 2;
  }
  return leaves(box, {left: 0, right: innerWidth}, 0)
    || leaves(box, element.parentElement.getBoundingClientRect(), 1)
    || (element.clientWidth > 0 && element.scrollWidth > element.clientWidth + 1);
}).map(element => element.outerHTML.slice(0, 120));
"""

firefox, geckodriver = shutil.which("firefox"), shutil.which("geckodriver")
if not firefox or not geckodriver:
    skip("needs firefox and geckodriver on PATH")


def write_reports():
    random = np.random.default_rng(0)
    rows = [("path", "label", "patient", "site")]
    for index in range(36):
        name = f"{FILE_STARTS[index % 4]}{index}.png"
        file = f"main/{CLASSES[index % 3]}/{name}"
        write_noise(file, [100 + 20 * (index % 3)] * 3, random)
        write_noise(f"side/{name}", [125] * 3, random)
        rows.append((file, CLASSES[index % 3], f"patient{index // 3}", SITES[index % 2]))
    with open("table.csv", "w", newline="") as table:
        csv.writer(table).writerows(rows)
    manifest = (
        TINY
        + """
        data = { main.path = "main", side.path = "side" }
        regularizer.side_information = {}
        eval.own.folds = 2
        sweep.seed = [0, 1]
    """
    )
    run = "=<b>run"
    train(run, manifest)
    sidelight("audit", run)
    sidelight("predict", run, "side", "--out", "predictions.csv")
    sidelight("embed", run, "main", "--out", "features.npy")
    sidelight("sweep", f"{run}.toml", "--out", "sweep")
    sidelight("report", run, "sweep/baseline/seed-0", "--out", "comparison.html")
    sidelight(
        "fit", "table.csv", "--side", "side", "--weights", run, "--out", "fit", "--set=eval.fit.by=site"
    )
    Path("table.csv").unlink()
    # The most that can stand above the scores: a warning, and verdicts on training and on a lens.
    sidelight("eval", "sweep/side/seed-0", "--set=lens.finder=false")
    return {
        "trained": Path(run, "report.html"),
        "lens": Path("sweep/side/seed-0/report.html"),
        "fit": Path("fit/report.html"),
        "sweep": Path("sweep/report.html"),
        "comparison": Path("comparison.html"),
    }


def is_number(cell):
    try:
        float(cell)
    except ValueError:
        return False
    return True


def check_files():
    cells = set()
    for file in Path().rglob("*.csv"):
        with file.open(newline="") as table:
            rows = list(csv.reader(table))
        assert len({len(row) for row in rows}) == 1, file
        cells.update(cell for row in rows for cell in row)
    assert {CLASSES[0], "'" + CLASSES[1], CLASSES[2], "'@cmd0.png"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@")) and not is_number(cell)]
    for file in Path().rglob("*.svg"):
        assert file.with_suffix(".csv").exists()
        assert not {element.tag.split("}")[1] for element in ElementTree.parse(file).iter()} & {
            "script",
            "img",
            "b",
        }


def open_browser():
    program, variables = Path(firefox).resolve(), dict(os.environ)
    # conda-forge's is a script around the program, which does not look for that environment's libraries.
    if (program.parent / "FirefoxApp").is_dir():
        variables["LD_LIBRARY_PATH"] = str(program.parents[1] / "lib")
        program = program.parent / "FirefoxApp" / "firefox"
    options = webdriver.FirefoxOptions()
    options.binary_location = str(program)
    options.add_argument("-headless")
    options.enable_bidi = True
    options.set_preference("network.dns.disabled", True)
    service = webdriver.FirefoxService(geckodriver, env=variables)
    return webdriver.Firefox(options, service)


def watch_console(browser):
    """Returns the list that console messages go to. Blocked and failed loads are logged there too."""
    messages = []
    browser.script.add_console_message_handler(lambda entry: messages.append(entry.text))
    browser.script.add_javascript_error_handler(lambda entry: messages.append(entry.text))
    browser.script.pin(
        """() => {
          for (const kind of ["error", "securitypolicyviolation"]) {
            addEventListener(kind, event => console.error(kind, event.target.nodeName), true)
          }
        }"""
    )
    return messages


def open_page(browser, page, screen):
    size = {"width": screen[0], "height": screen[1]}
    browser.browsing_context.set_viewport(browser.current_window_handle, size)
    browser.get(page.resolve().as_uri())
    time.sleep(0.3)


def texts_of(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(element => element.textContent)"
    return browser.execute_script(script, selector)


def is_answered_at_once(browser):
    """Whether the first evaluation's verdicts and figures are wholly on the first screen."""
    return browser.execute_script(
        """const figures = document.querySelector("body > .figures");
        return figures.previousElementSibling.matches(".verdict")
          && figures.getBoundingClientRect().bottom <= innerHeight"""
    )


def check_content(browser, kind):
    ask = lambda script: browser.execute_script("return " + script)  # noqa: E731
    assert ask("performance.getEntriesByType('resource').length") == 0
    assert ask("document.querySelectorAll('script, img, b').length") == 0
    assert ask("document.querySelector('h1').nextElementSibling.classList.contains('verdict')")
    assert all(name in ask("document.body.textContent") for name in CLASSES)
    score, *gains = texts_of(browser, ".figures div")
    assert "%" in score and "95% interval" in score, score
    (side_gain,) = [gain for gain in gains if gain.startswith("Gain from side images")]
    assert ("not measured" if kind == "trained" else "points 95% interval") in side_gain, side_gain
    captions = " ".join(texts_of(browser, "figcaption"))
    for plot in (
        "worst mistakes",
        "confusion",
        "ROC",
        "data.main",
        "data.side",
        "Map",
        "neighbours",
        "looks",
    ):
        assert plot in captions, plot
    sections = [name for title in texts_of(browser, "h2") for name in SECTIONS if title.startswith(name)]
    assert sections == [name for name in SECTIONS if kind != "fit" or name != "Training"], sections
    if kind == "fit":
        assert set(SITES) <= set(texts_of(browser, "td"))
        rows = texts_of(browser, ".beside .many tr")
        assert "AUC" in rows[0] and not [row for row in rows if "untrained" in row]
    else:
        assert "method loss" in texts_of(browser, "body > .plots figcaption")
        assert "gradient_norm" in texts_of(browser, "details figcaption")
    (methods,) = texts_of(browser, "body > .methods:last-child")
    assert not [word for word in ("/", "patient", "<b>", *CLASSES) if word in methods], methods


def check_layout(browser, screen):
    ask = lambda script: browser.execute_script("return " + script)  # noqa: E731
    assert ask("[innerWidth, innerHeight]") == list(screen)
    assert is_answered_at_once(browser)
    assert browser.execute_script(FIND_CUT_OFF) == [], browser.execute_script(FIND_CUT_OFF)
    assert ask("document.documentElement.scrollWidth") <= screen[0]
    assert ask("[...document.querySelectorAll('svg')].every(svg => svg.clientHeight > 30)")
    assert ask("Math.min(...[...document.querySelectorAll('.cards svg')].map(svg => svg.clientWidth))") >= 150
    assert ask("document.querySelector('.cards svg + svg').clientWidth") >= 220


def open_spoilt(browser, page, old, new):
    Path("spoilt.html").write_text(page.read_text().replace(old, new, 1))
    open_page(browser, Path("spoilt.html"), SCREENS[0])


pages = write_reports()
check_files()
with open_browser() as browser:
    console = watch_console(browser)
    for kind, page in pages.items():
        for screen in SCREENS:
            print(kind, screen, flush=True)
            open_page(browser, page, screen)
            if len(sys.argv) > 2:
                browser.save_full_page_screenshot(f"{sys.argv[2]}/{kind}-{screen[0]}.png")
            check_content(browser, kind)
            check_layout(browser, screen)
    assert console == []
    # Each check must notice the fault that it is there for.
    open_spoilt(browser, pages["fit"], "</style>", "h1 { height: 700px }</style>")
    assert not is_answered_at_once(browser)
    open_spoilt(
        browser, pages["fit"], "</style>", "td { min-width: 9rem } .beside { overflow: hidden }</style>"
    )
    assert browser.execute_script(FIND_CUT_OFF)
    open_spoilt(browser, pages["fit"], "</html>", '<img src="absent.png"></html>')
    WebDriverWait(browser, 30).until(lambda _: console)
