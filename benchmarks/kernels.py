"""Where a model's time goes, kernel by kernel."""

from .native import Device, Product
from .report import markdown_table
from .subjects import Subject


def profile(subject: Subject, device: Device, tuning: str | None) -> str:
    """Return a table of the kernels in the order that they run."""
    product = Product(subject, device, tuning)
    product.build()
    product.run()
    kernels = product.profile()
    total = sum(time for _, time in kernels)
    rows = [
        [f"{time:.2f}", f"{time / total:.1%}", kernel.name, ", ".join(kernel.operators)[:100]]
        for kernel, time in kernels
    ]
    title = f"## {subject.name}: {len(kernels)} kernels, {total:.1f} ms\n\n{product.describe()}"
    product.close()
    return f"{title}\n\n{markdown_table(['ms', 'Share', 'Kernel', 'Computes'], rows)}\n"
