"""An exclusion as a person states it: in a mapping, over REST or on the command line."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from softassay_models.data.exclusions import Kind

MAX_EXCLUSIONS = 10_000

Age = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e6, le=1e6)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000, pattern=r"^[^\x00]*$")]


class StatedExclusion(BaseModel):
    """With only a batch and a reason, the whole batch is left out. Ages are hours since inoculation."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    batch: Name
    reason: Reason
    tag: Name | None = Field(None, description="Leave out only this tag's readings.")
    from_h: Age | None = Field(None, description="The first age of a stretch. Default: the batch's start.")
    to_h: Age | None = Field(None, description="The last age of a stretch. Default: the batch's end.")
    analyte: Name | None = Field(None, description="With `time_h`, leave out only this assay.")
    time_h: Age | None = Field(None, description="The age at which the assay's sample was drawn.")

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if not self.reason:
            raise ValueError(f"give a reason for the exclusion from batch {self.batch}")
        if (self.analyte is None) != (self.time_h is None):
            raise ValueError("an assay is named by both its analyte and its age; a stretch has a first and a last age")
        if self.analyte is not None and (self.tag, self.from_h, self.to_h) != (None, None, None):
            raise ValueError("name either an assay or a stretch; make two exclusions for both")
        if self.from_h is not None and self.to_h is not None and self.from_h > self.to_h:
            raise ValueError(f"the stretch begins at {self.from_h:g} h, which is after its end at {self.to_h:g} h")
        return self

    @property
    def kind(self) -> Kind:
        if self.analyte is not None:
            return "assay"
        if self.tag is not None:
            return "tag"
        return "batch" if self.from_h is None and self.to_h is None else "time"
