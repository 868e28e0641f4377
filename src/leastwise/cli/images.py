"""`leastwise images`"""

from typing import Annotated

from leastwise.cli.flags import Argument, Option
from leastwise.cli.showing import Showing


def command(
    reference: Annotated[str, Argument(help="The original: an image or a folder of them.")],
    other: Annotated[str, Argument(help="What to compare with it.")],
    showing: Showing,
    peak: Annotated[
        float | None,
        Option(metavar="VALUE", help="The largest possible value. Float images need it."),
    ] = None,
    difference: Annotated[
        str | None,
        Option(metavar="PATH", help="Draw where they differ: a .png, or a folder for folders."),
    ] = None,
) -> None:
    """MSE, SNR and PSNR of two images, or of two folders of images.

    \b
    Example:
      leastwise images original.png compressed.jpg --difference where.png
    """
    from leastwise.measure.images import compare_images

    showing.check([reference, other], [difference])
    showing.show(compare_images(reference, other, peak=peak, difference=difference))
