"""Opens reports on images with hostile names in Firefox, wide and narrow: PROGRAM."""

import csv
import os
import shutil
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from program import TINY, sidelight, skip, train, write_noise
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

CLASSES = ['<img src=x onerror="alert(1)">', "=SUM(A1,A2)", 'a&amp;b "c" ü']
FILE_STARTS = ["@cmd", "<script>alert(2)", "+1", "-2"]
# Firefox's window cannot be as narrow as a phone, so the page's viewport is set instead.
WIDTHS = (1400, 360)

firefox, geckodriver = shutil.which("firefox"), shutil.which("geckodriver")
if not firefox or not geckodriver:
    skip("needs firefox and geckodriver on PATH")


def write_reports():
    random = np.random.default_rng(0)
    for index in range(36):
        name = f"{FILE_STARTS[index % 4]}{index}.png"
        write_noise(f"main/{CLASSES[index % 3]}/{name}", [70 + 50 * (index % 3)] * 3, random)
        write_noise(f"side/{name}", [125] * 3, random)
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
    return [Path(run, "report.html"), Path("sweep/report.html"), Path("comparison.html")]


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


def open_page(browser, page, width):
    browser.browsing_context.set_viewport(browser.current_window_handle, {"width": width, "height": 900})
    browser.get(page.resolve().as_uri())
    time.sleep(0.3)


def check_page(browser, page, width):
    open_page(browser, page, width)
    ask = lambda script: browser.execute_script("return " + script)  # noqa: E731
    assert ask("innerWidth") == width and ask("document.documentElement.scrollWidth") <= width
    assert ask("performance.getEntriesByType('resource').length") == 0
    assert ask("document.querySelectorAll('script, img, b').length") == 0
    assert ask("document.querySelector('h1').nextElementSibling.classList.contains('verdict')")
    assert all(name in ask("document.body.textContent") for name in CLASSES)
    captions = ask("[...document.querySelectorAll('figcaption')].map(caption => caption.textContent).join()")
    for plot in ("confusion", "ROC", "data.main", "data.side", "Map", "neighbours", "looks", "oss"):
        assert plot in captions, (page, plot)
    assert ask("[...document.querySelectorAll('svg')].every(svg => svg.clientHeight > 30)")


pages = write_reports()
check_files()
with open_browser() as browser:
    console = watch_console(browser)
    for page in pages:
        for width in WIDTHS:
            check_page(browser, page, width)
    assert console == []
    # A page that asks for another file must show up in the console.
    broken = Path("broken.html")
    broken.write_text(pages[0].read_text().replace("</html>", '<img src="absent.png"></html>'))
    open_page(browser, broken, WIDTHS[0])
    WebDriverWait(browser, 30).until(lambda _: console)
