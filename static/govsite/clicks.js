// A click counts only on a button that was there to be aimed at. The stylesheet's `arrive` has a deciding button ignore
// the pointer when it first appears, with or without scripts. This does the same when an update moves or uncovers one.
"use strict";

(() => {
  const arrival = (button) => button.getAnimations().find(({ animationName }) => animationName === "arrive");
  let places = new Map();

  function placeOf(button) {
    const { x, y, width, height } = button.getBoundingClientRect();
    const toast = document.getElementById("held").getBoundingClientRect();
    return [x, y, toast.left < x + width && x < toast.right && toast.top < y + height && y < toast.bottom].join();
  }

  document.addEventListener("updating", () => {
    places = new Map([...document.querySelectorAll("main button")].map((button) => [button, placeOf(button)]));
  });

  document.addEventListener("settled", () => {
    for (const [button, place] of places) {
      const animation = placeOf(button) !== place && arrival(button);
      if (animation) animation.currentTime = 0;
    }
  });
})();
