//! Sets the linker flags that a Node.js module needs.

fn main() {
    napi_build::setup();
}
