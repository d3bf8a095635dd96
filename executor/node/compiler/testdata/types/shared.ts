export enum Unit { Metre = "m", Foot = "ft" }
export interface Address {
  /** Its name in English. */
  city: string;
  street: string;
}
