// A page that redraws itself can slide a button under the pointer. A click on that one was meant for another.

const TOO_SOON = 1500;
let point, slid;

const controlAtPoint = () => point && document.elementFromPoint(...point)?.closest("a, button");
const purposeOf = (control) => control && (control.dataset.press ?? control);

export function watchingThePointer(draw) {
  const before = purposeOf(controlAtPoint());
  draw();
  const control = controlAtPoint();
  if (before && control?.dataset.press && before !== purposeOf(control))
    slid = { control, at: performance.now(), wasRefused: false };
}

/** True of the first click on such a button, and of any that come too soon for the change to be seen. */
export function isStray(click) {
  if (!click.detail || click.currentTarget !== slid?.control) return false;
  if (slid.wasRefused && performance.now() - slid.at > TOO_SOON) return false;
  return (slid.wasRefused = true);
}

for (const type of ["pointermove", "pointerdown"])
  addEventListener(type, (event) => {
    point = [event.clientX, event.clientY];
    if (!slid?.control.contains(event.target)) slid = null;
  });
