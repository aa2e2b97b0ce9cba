#include "report/page/document.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/encoding.hpp"
#include "report/page/markup.hpp"

namespace sidelight {
namespace {

constexpr std::string_view head = R"(</title>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<link rel="icon" href="data:,">
<style>
body { font: 16px/1.45 system-ui, sans-serif; max-width: 76rem; margin: 0 auto; padding: 1rem 1rem 3rem;
       color: #1c2430; background: #fff; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 0 .7rem }
h2 { font-size: 1.25rem; margin: 2rem 0 .8rem; padding-bottom: .2rem; border-bottom: 1px solid #d5dae1 }
h3 { font-size: 1.05rem; margin: 1.4rem 0 .5rem }
p { margin: .5rem 0 }
.verdict { padding: .5rem 1rem; border-left: 5px solid; border-radius: 4px }
.verdict strong { display: block; font-size: 1.15rem }
.good { border-color: #12936a; background: #e9f7f1 }
.unclear { border-color: #c99400; background: #fdf6e0 }
.bad { border-color: #c8372d; background: #fcecea }
.figures { display: flex; flex-wrap: wrap; gap: .6rem; margin: .7rem 0 }
.figures div { flex: 1 1 8.5rem; padding: .5rem clamp(.5rem, 2vw, 1rem); border: 1px solid #d5dae1; border-radius: 4px }
.figures strong { display: block; font-size: clamp(1.15rem, 3vw, 2rem); line-height: 1.25 }
.methods { padding: .8rem 1rem; background: #f4f6f8; border-radius: 4px }
.beside { display: grid; grid-template-columns: minmax(0, 1fr) 22rem; gap: 0 2rem; align-items: start }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 21rem), 1fr)); gap: 1.2rem 1.6rem;
         margin: 1rem 0 }
figure { margin: 0; min-width: 0 }
figcaption { font-weight: 600; margin-bottom: .3rem }
small, figure p, .aside { margin: .2rem 0; font-size: .85rem; color: #55606e }
small { display: block; margin: 0 }
svg { display: block; width: 100%; height: auto }
.gallery { grid-column: 1 / -1 }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, clamp(10rem, 14vw, 11rem)), 1fr));
         gap: 1rem; margin-top: .5rem }
.cards:has(svg + svg) { grid-template-columns: repeat(auto-fill, minmax(min(100%, 30rem), 1fr)) }
.cards div div { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 14rem), 1fr)); gap: 4px }
.cards p { color: inherit; white-space: pre-line }
table { border-collapse: collapse; margin: .8rem 0; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .55rem; text-align: right; vertical-align: top; border-bottom: 1px solid #e3e7ec }
th, .short { overflow-wrap: normal }
th { vertical-align: bottom }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
th:first-child { overflow-wrap: anywhere }
td small { font-size: .75rem; white-space: nowrap }
summary { cursor: pointer; margin: .4rem 0 }
pre { background: #f4f6f8; padding: 1rem; white-space: pre-wrap; font-size: .85rem }
@media (max-width: 76rem) { .beside { display: block } }
@media (max-width: 52rem) {
  .verdict, .figures { font-size: .85rem; line-height: 1.3 }
  .verdict strong { font-size: 1rem }
  .many, .many tbody { display: block }
  .many tr { display: grid; grid-template-columns: repeat(auto-fill, minmax(6.5rem, 1fr)); gap: .3rem .6rem; align-items: end;
             padding: .5rem 0; border-bottom: 1px solid #d5dae1 }
  .many th + th { display: none }
  .many th, .many td { padding: 0; border: 0; text-align: left; overflow-wrap: anywhere }
  .many tr > :first-child { grid-column: 1 / -1; font-weight: 600 }
  .many td + td::before { content: attr(data-column); display: block; font-size: .75rem; color: #55606e }
}
</style>
)";

}  // namespace

Document::Document(const std::string& title)
    : html_(fmt::format("{0}{1}{2}<h1>{1}</h1>\n", page_start, escape(title), head)) {}

void Document::heading(int level, const std::string& text) {
  html_ += fmt::format("<h{0}>{1}</h{0}>\n", level, escape(text));
}

void Document::paragraph(const std::string& text, const char* style) {
  html_ += fmt::format("<p class=\"{}\">{}</p>\n", style, escape(text));
}

void Document::listing(const std::string& text) {
  html_ += "<pre>" + escape(text) + "</pre>\n";
}

void Document::table(const TextTable& rows) {
  html_ += html_table(rows);
}

void Document::verdict(const Verdict& verdict) {
  constexpr std::array tones{"good", "unclear", "bad"};
  html_ += fmt::format("<p class=\"verdict {}\"><strong>{}</strong> {}</p>\n",
                       tones.at(static_cast<size_t>(verdict.tone)), escape(verdict.headline),
                       escape(verdict.detail));
}

void Document::figures(const std::vector<KeyFigure>& figures) {
  html_ += "<div class=\"figures\">\n";
  for (const auto& [title, value, note] : figures) {
    html_ += fmt::format("<div>{} <strong>{}</strong> <small>{}</small></div>\n", escape(title),
                         escape(value), escape(note));
  }
  html_ += "</div>\n";
}

void Document::plots(const std::vector<Plot>& plots, const std::string& name_start) {
  html_ += "<div class=\"plots\">\n";
  for (const Plot& plot : plots) {
    const std::string caption = "<figcaption>" + escape(plot.title) + "</figcaption>\n";
    const std::string note = plot.note.empty() ? "" : "<p>" + escape(plot.note) + "</p>";
    html_ += plot.cards.empty()
                 ? fmt::format("<figure>{}{}{}</figure>\n", caption, plot.svg, note)
                 : fmt::format("<figure class=\"gallery\">{}{}{}</figure>\n", caption, note, plot.cards);
    plots_.emplace(free_name(name_start + plot.name), plot);
  }
  html_ += "</div>\n";
}

void Document::folded(const std::string& summary, const Content& add) {
  html_ += "<details><summary>" + escape(summary) + "</summary>\n";
  add();
  html_ += "</details>\n";
}

void Document::beside(const Content& add) {
  html_ += "<div class=\"beside\">\n";
  add();
  html_ += "</div>\n";
}

std::string Document::free_name(const std::string& wanted) const {
  std::string plain = lower_case(wanted.substr(0, 100));
  std::ranges::replace_if(plain, [](char letter) { return !is_plain_name({&letter, 1}); }, '-');
  std::string name = plain;
  for (int copy = 2; plots_.contains(name); ++copy) {
    name = fmt::format("{}-{}", plain, copy);
  }
  return name;
}

}  // namespace sidelight
