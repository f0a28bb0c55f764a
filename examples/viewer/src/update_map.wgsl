// Colours each cell by the fall in its saturation: orange for a fall, blue for a rise.
// One triangle covers the viewport, and one invocation owns a pixel.

override WIDTH: u32;
override HEIGHT: u32;

// Saturation and pressure, cell by cell.
@group(0) @binding(0) var<storage, read> update: array<vec2f>;

struct Point {
    @builtin(position) position: vec4f,
    // In shares of the map's sides, from the top left.
    @location(0) place: vec2f,
}

@vertex
fn corner(@builtin(vertex_index) index: u32) -> Point {
    let place = 2.0 * vec2f(vec2(index & 1u, index >> 1u));
    return Point(vec4(2.0 * place.x - 1.0, 1.0 - 2.0 * place.y, 0.0, 1.0), place);
}

@fragment
fn pixel(point: Point) -> @location(0) vec4f {
    let cells = vec2(WIDTH, HEIGHT);
    let cell = min(vec2u(point.place * vec2f(cells)), cells - 1u);
    let fall = update[cell.y * WIDTH + cell.x].x;
    // Updates shrink by decades as Newton's method converges, so the scale runs from 1e-5 to 1e-1.
    let strength = saturate(log2(max(abs(fall) / 1e-5, 1.0)) / log2(1e4));
    let colour = select(vec3(0.25, 0.7, 1.0), vec3(1.0, 0.6, 0.15), fall > 0.0);
    return vec4(mix(vec3(0.05), colour, strength), 1.0);
}
