// Building the page. Names only ever enter it as text nodes.
"use strict";

const find = (selector) => document.querySelector(selector);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child !== null));
  return made;
}

const grouped = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
const upTo = (count) => Array.from({ length: count }, (_, number) => number);

function cellText(cell) {
  if (typeof cell !== "number") return cell;
  if (Number.isNaN(cell)) return "";
  return String(Number.isInteger(cell) ? cell : Number(cell.toPrecision(Math.abs(cell) < 1e5 ? 6 : 9)));
}

/** A canvas of this size in CSS pixels, sharp on any screen. */
function canvasOf(width, height) {
  const density = Math.ceil(devicePixelRatio);
  const canvas = element("canvas", { width: width * density, height: height * density });
  canvas.getContext("2d").scale(density, density);
  return canvas;
}

/** Shows a list a page at a time. `render` makes an element of some of its items. */
class Pager {
  constructor(container, size, render) {
    Object.assign(this, { container, size, render, items: [], page: 0 });
  }

  fill(items) {
    this.items = items;
    this.turnTo(0);
  }

  reveal(item) {
    this.turnTo(Math.max(Math.floor(this.items.indexOf(item) / this.size), 0));
  }

  turnTo(page) {
    const pages = Math.ceil(this.items.length / this.size), first = page * this.size;
    const shown = this.items.slice(first, first + this.size);
    const button = (text, ariaLabel, target) => {
      const disabled = target === page || target < 0 || target >= pages;
      const onclick = () => {
        this.turnTo(target);
        this.container.querySelector(`[aria-label="${ariaLabel}"]`).focus({ preventScroll: true });
      };
      return element("button", { ariaLabel, disabled, onclick }, text);
    };
    this.page = page;
    this.container.replaceChildren(this.render(shown));
    if (pages < 2) return;
    this.container.append(element("div", { className: "bar pager" },
      button("«", "First page", 0), button("‹", "Previous page", page - 1),
      `${grouped(first + 1)} to ${grouped(first + shown.length)} of ${grouped(this.items.length)}`,
      button("›", "Next page", page + 1), button("»", "Last page", pages - 1)));
  }
}
