// Charts, drawn by Plotly in the page's colours. Plotly reads markup in labels: make a user's text `plain`.

import { fill, h } from "./dom.js";
import { failure } from "./widgets.js";

const DARK = matchMedia("(prefers-color-scheme: dark)");
let loading = null;

/** `figure()` gives `{data, layout}`. It is called again when the width or the colour scheme changes. */
export function chart(description, height, figure) {
  return h("tw-chart", { role: "img", ariaLabel: description, style: { height: `${height}px` }, figure });
}

export function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** For a bar's `marker`. */
export function filled(color, hatch = "") {
  const pattern = { shape: hatch, fillmode: "overlay", fgcolor: colour("surface"), fgopacity: 0.55, size: 6 };
  return { color, pattern, line: { color, width: hatch ? 1 : 0 } };
}

export function axis(title, settings) {
  return {
    title: { text: title, standoff: 10, font: { size: 12 } },
    automargin: true,
    fixedrange: true,
    zeroline: false,
    gridcolor: colour("grid"),
    ticklabelstandoff: 6,
    ...settings,
  };
}

/** For an axis that counts up to `most`: no ticks between whole numbers. */
export function wholeTicks(most) {
  return most < 6 ? { dtick: 1 } : {};
}

function plotly() {
  loading ??= new Promise((resolve, reject) => {
    function onerror() {
      loading = null;
      reject(new Error("The chart library could not be loaded."));
    }
    document.head.append(
      h("script", { src: "static/plotly.min.js", onload: () => resolve(Plotly), onerror }),
    );
  });
  return loading;
}

function theme() {
  const font = { family: colour("sans"), size: 12 };
  return {
    font: { ...font, color: colour("muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 12, t: 8, b: 8 },
    legend: { orientation: "h", x: 0, xanchor: "left", y: 1.02, yanchor: "bottom", traceorder: "normal" },
    hovermode: "closest",
    hoverlabel: {
      bgcolor: colour("surface"),
      bordercolor: colour("line"),
      font: { ...font, color: colour("text") },
    },
  };
}

class Chart extends HTMLElement {
  #observer = new ResizeObserver(() => this.#draw());

  #draw = async () => {
    try {
      const library = await plotly();
      if (!this.clientWidth) return;
      const { data, layout } = this.figure();
      const size = { width: this.clientWidth, height: this.clientHeight };
      if (!this.firstChild) this.append(h("div"));
      await library.react(
        this.firstChild,
        data,
        { ...theme(), ...layout, ...size },
        { displayModeBar: false },
      );
    } catch (error) {
      this.replaceWith(failure(error));
    }
  };

  connectedCallback() {
    this.#observer.observe(this);
    DARK.addEventListener("change", this.#draw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    DARK.removeEventListener("change", this.#draw);
    if (this.firstChild) Plotly.purge(this.firstChild);
    fill(this);
  }
}

customElements.define("tw-chart", Chart);
