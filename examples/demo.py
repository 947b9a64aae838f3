"""A t test, a correlation and a proportion test on published data, printed and drawn."""

from pathlib import Path

import pystanfa as sfa

cars = sfa.load_example("mtcars")
cars["gearbox"] = cars["am"].map({0: "automatic", 1: "manual"})
cars["economy"] = (cars["mpg"] > 20).map({True: "over 20 mpg", False: "20 mpg or less"})

fits = {
    "t_test": sfa.t_test("IQ ~ Group", data=sfa.load_example("smartdrug")),
    "correlation": sfa.cor_test("wt", "hp", data=cars),
    "proportions": sfa.prop_test("economy ~ gearbox", data=cars, success="over 20 mpg"),
}

folder = Path("output/demo")
folder.mkdir(parents=True, exist_ok=True)
for name, fit in fits.items():
    fit.plot().save(folder / f"{name}.png", verbose=False)
    print(fit, fit.classical(), f"Figure: {folder / name}.png", sep="\n\n", end="\n\n\n")
