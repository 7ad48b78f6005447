// Describe a tree with `h`, and `patch` makes the document match it. Nodes that stay are never rebuilt, so
// focus, scroll, selection and typed text survive. A string only ever becomes a text node.

const SVG = "http://www.w3.org/2000/svg";
const described = new WeakMap();

const isShown = (child) => child != null && child !== false && child !== "";

/** `h("a.name", { href }, "text")`. The properties may be left out; `key` names a node among its siblings. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = rest[0]?.constructor === Object && !rest[0].isNode;
  const props = hasProps ? rest.shift() : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return { isNode: true, tag, props, children: rest };
}

export function patch(parent, children) {
  // A child's place counts those left out, so one that comes or goes does not disturb the others.
  const wanted = new Map();
  const collect = (child, place) => {
    if (Array.isArray(child)) child.forEach((each, index) => collect(each, `${place}.${index}`));
    else if (isShown(child)) wanted.set(`${child.tag}:${child.props?.key ?? place}`, child);
  };
  collect(children, "@");

  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = described.get(node)?.key;
    if (wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(parent, child);
    if (child.isNode) {
      setProps(node, described.get(node)?.props ?? {}, child.props);
      patch(node, child.children);
    } else if (node.data !== String(child)) node.data = child;
    described.set(node, { key, props: child.props });
    if (node === next) next = next.nextSibling;
    else move(parent, node, next);
  }
}

function create(parent, child) {
  if (!child.isNode) return document.createTextNode("");
  const inSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return inSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function move(parent, node, before) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  parent.insertBefore(node, before);
  if (focused) focused.focus({ preventScroll: true });
}

function setProps(node, old, props) {
  for (const name of Object.keys({ ...old, ...props })) {
    const value = props[name];
    if (name === "key" || value === old[name]) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (name === "style") node.style.cssText = value ?? "";
    else if (value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
}
