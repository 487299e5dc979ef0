//! Run WebAssembly tasks under budgets that hold.
