// The maps and the convergence plot, on 2D canvases.

// The plot's range in log₁₀. BiCGStab's residual often rises before it falls.
const [TOP, BOTTOM] = [2, -4];

export function drawMap(canvas, image, wells) {
  const cells = new OffscreenCanvas(image.width, image.height);
  cells.getContext("2d").putImageData(image, 0, 0);
  const pen = canvas.getContext("2d");
  Object.assign(pen, { imageSmoothingEnabled: false, strokeStyle: "white", lineWidth: 3 });
  pen.drawImage(cells, 0, 0, canvas.width, canvas.height);
  for (const { place, injects } of wells) {
    pen.fillStyle = injects ? "dodgerblue" : "crimson";
    pen.beginPath();
    pen.arc(place[0] * canvas.width, place[1] * canvas.height, 10, 0, 2 * Math.PI);
    pen.fill();
    pen.stroke();
  }
}

export function drawCurves(canvas, curves, iterations) {
  const pen = canvas.getContext("2d");
  const line = (points, strokeStyle, lineWidth) => {
    Object.assign(pen, { strokeStyle, lineWidth });
    pen.beginPath();
    for (const [x, y] of points) {
      pen.lineTo((x / iterations) * canvas.width, ((TOP - y) / (TOP - BOTTOM)) * canvas.height);
    }
    pen.stroke();
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  for (let decade = BOTTOM + 1; decade < TOP; decade++) line([[0, decade], [iterations, decade]], "gray", 1);
  curves.forEach((curve, solve) => line(curve, `hsl(${210 + 50 * solve} 70% 55%)`, 3));
}
