// Whatever the API returns may come from a client or a tenant, so it only ever becomes text nodes and attributes.

const REFRESH_MS = 1000;
const ROWS_SHOWN = 200;
const DAY_MS = 86_400_000;

const $ = (selector) => document.querySelector(selector);

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Changes only what differs, so that a refresh disturbs no selection, focus or click.
function patch(parent, children) {
  const keys = new Set(children.map((child) => child.dataset.key));
  for (const old of [...parent.children]) if (!keys.has(old.dataset.key)) old.remove();
  const kept = new Map([...parent.children].map((old) => [old.dataset.key, old]));
  children.forEach((child, index) => {
    const old = kept.get(child.dataset.key);
    kept.delete(child.dataset.key);
    if (old) {
      [...child.children].forEach((part, i) => old.children[i].isEqualNode(part) || old.children[i].replaceWith(part));
    }
    if (parent.children[index] !== (old ?? child)) parent.insertBefore(old ?? child, parent.children[index]);
  });
  while (parent.children.length > children.length) parent.lastChild.remove();
}

const count = (number) => number.toLocaleString("en");
const rounded = (number) => count(number >= 100 ? Math.round(number) : Number(number.toFixed(1)));

function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 5);
  return `${rounded(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

function span(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  const [minutes, hours, days] = [60, 3600, 86400].map((unit) => Math.floor(seconds / unit));
  if (days) return `${days}d ${hours % 24}h`;
  if (hours) return `${hours}h ${minutes % 60}m`;
  return minutes ? `${minutes}m ${seconds % 60}s` : `${seconds}s`;
}

const line = (text, style = "") => element("div", { class: style, title: text }, text);
const lines = (...texts) => texts.filter(Boolean).map((text) => line(text));
const expiryStyle = (seconds) => {
  const left = seconds * 1000 - Date.now();
  return left < 0 ? "bad" : left < 14 * DAY_MS ? "warn" : "";
};

function expiry(seconds) {
  const left = seconds * 1000 - Date.now();
  const distance = Math.abs(left) < 2 * DAY_MS ? span(Math.abs(left)) : `${count(Math.floor(Math.abs(left) / DAY_MS))} days`;
  return [
    line(left < 0 ? `expired ${distance} ago` : `in ${distance}`, expiryStyle(seconds)),
    line(`${new Date(seconds * 1000).toISOString().slice(0, -8).replace("T", " ")} UTC`),
  ];
}

function endpoints(route) {
  const more = route.endpoint_count - route.endpoints.length;
  return line(route.endpoints.join(", ") + (more ? ` and ${count(more)} more` : ""), "whole");
}

let armed = null; // the stream whose button has been pressed once

function closeButton({ id }) {
  const attributes = { "data-id": id, class: id === armed ? "armed" : "", title: `fairlead streams close ${id}` };
  return element("button", attributes, id === armed ? "Confirm" : "Close");
}

// A column is its title, its width, what fills its cell, and perhaps a class.
const LISTS = {
  streams: {
    none: "No stream is open.",
    key: (stream) => stream.id,
    columns: [
      ["Kind", "108px", (s) => element("span", { class: "kind", "data-kind": s.kind }, s.kind)],
      ["Route", "", (s) => lines(s.route, s.host + s.path)],
      ["User", "148px", (s) => lines(s.user, s.client)],
      ["Backend", "152px", (s) => line(s.backend)],
      ["Age", "72px", (s) => span(s.age_ms), "figure"],
      ["In", "80px", (s) => size(s.bytes_in), "figure"],
      ["Out", "80px", (s) => size(s.bytes_out), "figure"],
      ["", "90px", closeButton, "figure"],
    ],
  },
  routes: {
    none: "There are no routes.",
    key: (route) => `${route.host} ${route.match} ${route.name} ${route.weight}`,
    columns: [
      ["Host and path", "", (r) => lines((r.host || "*") + (["tcp", "passthrough"].includes(r.match) ? "" : r.path || "/"), r.name)],
      ["Match", "110px", (r) => (r.weight ? lines(r.match, `weight ${r.weight}`) : r.match), "quiet"],
      ["Endpoints", "22%", endpoints],
      ["State", "", (r) => line(r.problem || (r.redirects ? "redirects" : "serving"), r.problem ? "bad whole" : "quiet")],
    ],
  },
  problems: {
    none: "Nothing is wrong with the configuration.",
    key: (problem) => `${problem.place} ${problem.what}`,
    columns: [
      ["Where", "35%", (p) => line(p.place, "whole")],
      ["What", "", (p) => line(p.what, "whole")],
    ],
  },
  certificates: {
    none: "There are no certificates.",
    key: (certificate) => `${certificate.expires} ${certificate.names} ${certificate.hosts}`,
    columns: [
      ["Names", "", (c) => lines(c.names.join(", ") || "(none)", c.hosts.length ? `for ${c.hosts.join(", ")}` : "a default")],
      ["Issuer", "", (c) => line(c.issuer)],
      ["From", "90px", (c) => c.source, "quiet"],
      ["Expires", "190px", (c) => expiry(c.expires)],
    ],
  },
};

const currentList = () => (Object.hasOwn(LISTS, location.hash.slice(1)) ? location.hash.slice(1) : "streams");

function showList(name, { matched, rows }) {
  const { columns, key, none } = LISTS[name];
  if ($("table").dataset.list !== name) {
    $("table").dataset.list = name;
    const titles = columns.map(([title, width, , style]) => {
      const cell = element("th", { class: style === "figure" ? style : "" }, title);
      cell.style.width = width;
      return cell;
    });
    $("thead").replaceChildren(element("tr", {}, ...titles));
    $("tbody").replaceChildren();
  }
  const cells = (row) => columns.map(([, , fill, style = ""]) => element("td", { class: style }, ...[fill(row)].flat()));
  patch($("tbody"), rows.map((row) => element("tr", { "data-key": key(row) }, ...cells(row))));
  $("thead").hidden = !matched;
  $("#order").hidden = name !== "streams";
  for (const tab of $("nav").children) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  const cut = matched > rows.length ? `The first ${rows.length} of ${count(matched)}. Filter to find the others.` : "";
  $("#rest").textContent = matched ? cut : $("#filter").value ? "Nothing matches the filter." : none;
}

// `rate` makes one figure of two running totals. It gives NaN where there is nothing to measure.
function showPlot(id, history, rate, format) {
  const points = history.slice(1).map((sample, i) => {
    const change = (name) => Math.abs(sample[name] - history[i][name]);
    return { age: sample.age_ms, value: rate(change, change("age_ms") / 1000) };
  });
  const tile = $(id);
  const latest = points.at(-1)?.value ?? NaN;
  const peak = Math.max(0, ...points.map(({ value }) => value || 0));
  const [newest, oldest] = [points.at(-1)?.age, points[0]?.age];
  tile.querySelector("strong").textContent = Number.isNaN(latest) ? "–" : format(latest);
  tile.querySelector("small").textContent = points.length ? `peak ${format(peak)} in ${span(history[0].age_ms)}` : "";
  const curve = points.map(({ age, value }) => `${(100 * (oldest - age)) / (oldest - newest)},${39 - 35 * (value / peak || 0)}`);
  const [area, edge] = tile.querySelectorAll("path");
  edge.setAttribute("d", points.length > 1 ? `M${curve.join("L")}` : "");
  area.setAttribute("d", points.length > 1 ? `M0,40L${curve.join("L")}L100,40Z` : "");
}

function showTraffic(history) {
  const perSecond = (value) => `${rounded(value)}/s`;
  showPlot("#requests", history, (change, seconds) => change("requests") / seconds, perSecond);
  showPlot("#failing", history, (change, seconds) => change("failures") / seconds, perSecond);
  showPlot("#bytes", history, (change, seconds) => (change("bytes_in") + change("bytes_out")) / seconds, (value) => `${size(value)}/s`);
  showPlot("#latency", history, (change) => change("response_us") / change("responses") / 1000, (value) => `${rounded(value)} ms`);
}

function showOpen(byKind) {
  const kinds = Object.entries(byKind).filter(([, open]) => open).sort((a, b) => b[1] - a[1]);
  const total = kinds.reduce((sum, [, open]) => sum + open, 0);
  $("#open strong").textContent = count(total);
  $(".legend").replaceChildren(...kinds.map(([kind, open]) => element("span", { "data-kind": kind }, `${count(open)} ${kind}`)));
  $(".shares").replaceChildren(...kinds.map(([kind, open]) => {
    const share = element("span", { "data-kind": kind });
    share.style.flexGrow = open;
    return share;
  }));
  return total;
}

function showFailures(failures) {
  patch($("#failures ol"), failures.map((failure) => element("li", { "data-key": `${failure.reason} ${failure.route}` },
    element("div", {},
      element("code", { class: "bad" }, failure.reason),
      element("span", { class: "quiet" }, `${failure.count > 1 ? `${count(failure.count)} times · ` : ""}${span(failure.age_ms)} ago`)),
    element("p", {}, failure.cause + (failure.backend && ` (${failure.backend})`)),
    line([failure.route, failure.host + failure.path].filter(Boolean).join(" · "), "quiet"),
    line([failure.user || failure.client, failure.request_id].filter(Boolean).join(" · "), "quiet"))));
  $("#failures .remark").hidden = failures.length > 0;
}

function showState(text, style) {
  if ($("#state").textContent !== text) $("#state").textContent = text;
  $("#state").className = `state ${style}`;
}

function showTab(name, total, style = "", note = "") {
  const tab = $(`nav [href="#${name}"]`);
  tab.hidden = total === undefined;
  tab.lastChild.textContent = count(total ?? 0) + note;
  tab.lastChild.className = style;
}

function showSummary(summary) {
  $("#about").textContent = `${summary.command} · ${summary.version} · up ${span(summary.uptime_ms)}`;
  showState(summary.ready ? "Ready" : "Not ready", summary.ready ? "" : "warn");
  showTab("streams", showOpen(summary.streams));
  const failing = summary.failing_routes ? ["bad", ` · ${count(summary.failing_routes)} failing`] : [];
  showTab("routes", summary.routes, ...failing);
  showTab("problems", summary.problems, summary.problems ? "bad" : "");
  showTab("certificates", summary.certificates, expiryStyle(summary.first_expiry));
  showTraffic(summary.history);
  showFailures(summary.failures);
}

function tell(message) {
  $("#notice").hidden = !message;
  $("#notice").textContent = message;
}

async function ask(path, method = "GET") {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${path}`, { method, headers, signal: AbortSignal.timeout(15_000) });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.message), { status: response.status });
  return body;
}

let paused = false;
let timer;
let latestRefresh = 0;

async function refresh() {
  clearTimeout(timer);
  const mine = ++latestRefresh;
  const name = currentList();
  const query = `limit=${ROWS_SHOWN}&order=${$("#order").value}&filter=${encodeURIComponent($("#filter").value.trim())}`;
  try {
    const [summary, list] = await Promise.all([ask("summary"), ask(`${name}?${query}`)]);
    if (mine !== latestRefresh) return;
    showSummary(summary);
    showList(name, list);
    tell("");
    $("#login").hidden = true;
    $("main").hidden = false;
    $("main").className = "";
  } catch (error) {
    if (mine !== latestRefresh) return;
    if (error.status === 401) return askForToken();
    showState("No answer", "bad");
    tell(error.status ? error.message : "Fairlead does not answer. This is what it last said.");
    $("main").className = "stale";
  }
  if (!paused && !document.hidden) timer = setTimeout(refresh, REFRESH_MS);
}

function askForToken() {
  tell(sessionStorage.getItem("token") ? "That token was refused." : "");
  sessionStorage.removeItem("token");
  showState("Signed out", "warn");
  $("main").hidden = true;
  $("#login").hidden = false;
  $("#token").focus();
}

$("#login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", $("#token").value.trim().replace(/[^!-~]/g, "?")); // fetch() takes only ASCII
  $("#login").reset();
  refresh();
};

$("#pause").onclick = () => {
  paused = !paused;
  $("#pause").textContent = paused ? "Resume" : "Pause";
  paused ? clearTimeout(timer) : refresh();
};

// Closing takes two presses on the same button. A press anywhere else calls it off.
document.onclick = async ({ target }) => {
  const id = target.dataset.id ?? null;
  const confirmed = id !== null && id === armed;
  armed = confirmed ? null : id;
  for (const button of document.querySelectorAll("td button")) {
    const { className, textContent } = closeButton(button.dataset);
    if (button.className !== className) Object.assign(button, { className, textContent });
  }
  if (!confirmed) return;
  try {
    await ask(`streams/${id}`, "DELETE");
  } catch (error) {
    if (error.status !== 404) return tell(`The stream was not closed: ${error.message}`);
  }
  refresh();
};

$("#filter").oninput = $("#order").onchange = refresh;
window.onhashchange = refresh;
document.onvisibilitychange = () => document.hidden || paused || refresh();
refresh();
