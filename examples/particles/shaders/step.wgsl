// Advances every particle by one time step: attraction, drag, and a bounce off the floor.

struct Particle {
    position: vec3<f32>,
    age: f32,
    velocity: vec3<f32>,
    bounces: u32,
    tint: vec3<f32>,
};

struct Simulation {
    frame: mat3x3<f32>,
    attractors: array<vec4<f32>, 2>, // position, strength
    dt: f32,
    drag: f32,
};

@group(0) @binding(0) var<uniform> sim: Simulation;
@group(0) @binding(1) var<storage, read_write> particles: array<Particle>;

fn pull(position: vec3<f32>, attractor: vec4<f32>) -> vec3<f32> {
    let towards = sim.frame * attractor.xyz - position;
    return attractor.w * towards * pow(dot(towards, towards) + 0.25, -1.5);
}

@compute @workgroup_size(64)
fn step_particles(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x >= arrayLength(&particles) {
        return;
    }
    var p = particles[id.x];
    let acceleration = pull(p.position, sim.attractors[0]) + pull(p.position, sim.attractors[1]);
    p.velocity = (p.velocity + acceleration * sim.dt) * exp(-sim.drag * sim.dt);
    p.position += p.velocity * sim.dt;
    if p.position.y < -1.0 {
        p.position.y = -2.0 - p.position.y;
        p.velocity.y = abs(p.velocity.y);
        p.bounces += 1u;
    }
    p.age += sim.dt;
    particles[id.x] = p;
}
